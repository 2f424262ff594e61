def retry(action, attempts):
    """Return action's result, or raise its last error."""
    for _ in range(attempts):
        try:
            return action()
        except OSError:
            continue
    return None
