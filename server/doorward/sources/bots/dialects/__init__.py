"""What differs between protocols and implementations."""
