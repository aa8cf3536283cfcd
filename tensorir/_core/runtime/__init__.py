"""The call path and the thread pool."""
