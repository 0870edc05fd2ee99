import numpy as np


def filled(device, record, count=1, **values):
    """A buffer of records, which are NaN or -1 but for the given fields."""
    records = np.full(count * record.itemsize, 0xFF, np.uint8).view(record)
    for name, value in values.items():
        records[name] = value
    return device.upload(records, record)
