"""The state of a schedule and the rewrites behind its primitives."""
