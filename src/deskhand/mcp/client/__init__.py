"""Other servers' tools. The SDK is slow to import, so only `link` and what it imports may use it."""
