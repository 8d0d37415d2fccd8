"""How many cores there are, and keeping libraries from each trying to use them all."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


def core_count() -> int:
    """Those that this process may use, under its affinity and a container's quota."""
    import loky

    return int(loky.cpu_count())


@contextmanager
def single_threaded() -> Iterator[None]:
    """Small networks are fastest on one thread, and then their results do not depend on the core count.

    It holds for the libraries that are loaded by the time it is entered.
    """
    from threadpoolctl import threadpool_limits

    with ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        with threadpool_limits(1, user_api="blas"):
            yield
