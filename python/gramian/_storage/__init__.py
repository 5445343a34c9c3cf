"""The `.gramian` container, and what goes into it."""
