"""Works through many studies on every core, and reports how far it is."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tbdesk.jobs.cores import core_count
from tbdesk.jobs.progress import Reporter

Tool = TypeVar("Tool")
Item = TypeVar("Item")
Made = TypeVar("Made")


def in_parallel(
    make_tool: Callable[[], Tool],
    work: Callable[[Tool, Item], Made],
    items: Sequence[Item],
    reporter: Reporter,
    stage: str,
    most_threads: int = 4,
) -> Iterator[Made]:
    """Gives the results in order. Each thread has a tool of its own, since a LiteRT graph serves one caller."""
    own = threading.local()

    def run(item: Item) -> Made:
        if not hasattr(own, "tool"):
            own.tool = make_tool()
        return work(own.tool, item)

    threads = ThreadPoolExecutor(min(core_count(), most_threads))
    try:
        for done, made in enumerate(threads.map(run, items), start=1):
            reporter.step(stage, done, len(items))
            yield made
    finally:
        threads.shutdown(cancel_futures=True)
