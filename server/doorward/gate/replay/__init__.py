"""Tries a draft config on the calls in the record. It changes nothing, and sends nothing to any source.

`draft` puts one recorded call through the gate's own checks under the draft. `comparison` goes through the record and
sets each verdict beside what happened. `look_ups` is how a source learns that it must not be asked anything.
"""
