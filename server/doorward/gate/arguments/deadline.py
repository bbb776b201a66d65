"""A limit on the CPU time of one check."""

from time import perf_counter, thread_time

from doorward.errors import InvalidArguments


class OutOfTime(InvalidArguments):
    def __init__(self) -> None:
        super().__init__(
            "The arguments are too large or too intricate to be checked against the tool's schema in time. "
            "Send less in one call."
        )


class CpuDeadline:
    """Counts the CPU time of the thread that made it, so a busy machine does not change a verdict."""

    def __init__(self, seconds: float) -> None:
        self._cpu_limit = thread_time() + seconds
        # Reading CPU time is a system call. It cannot run out before as much has passed on the cheaper wall clock.
        self._wall_limit = perf_counter() + seconds

    def check(self, needed: float = 0.0) -> None:
        """Raises `OutOfTime` unless `needed` seconds are left."""
        if perf_counter() + needed > self._wall_limit:
            left = self.seconds_left()
            if left <= needed:
                raise OutOfTime
            self._wall_limit = perf_counter() + left

    def seconds_left(self) -> float:
        return self._cpu_limit - thread_time()
