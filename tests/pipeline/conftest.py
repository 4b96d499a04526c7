from tests.commands.conftest import _own_cache, det, rec, tool  # noqa: F401
