"""The cache, when another thread than its reader's finds that it needs a value."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from hermit.store.scan.cache import Cache


def test_another_thread_can_read_it(tmp_path):
    with closing(Cache(tmp_path)) as first, closing(Cache(tmp_path)) as second:
        first.put("key", "value")
        first.save()
        assert second.get("another") is None
        with ThreadPoolExecutor(1) as other:
            assert other.submit(second.get, "key").result() == "value"
