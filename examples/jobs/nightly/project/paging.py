def pages(items, size):
    """Split items into pages of at most size."""
    count = len(items) // size
    return [items[i * size:(i + 1) * size] for i in range(count)]
