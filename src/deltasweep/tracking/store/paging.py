"""MLflow answers every search a page at a time."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from mlflow.store.entities import PagedList

Found = TypeVar("Found")

PAGE_SIZE = 200


def every(search: Callable[..., PagedList[Found]], *arguments: Any) -> Iterator[Found]:
    token = None
    while True:
        page = search(*arguments, max_results=PAGE_SIZE, page_token=token)
        yield from page
        token = page.token
        if not token:
            return
