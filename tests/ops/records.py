import numpy as np


def filled(device, record, **values):
    """A record's buffer, NaN but for the given fields."""
    assert values.keys() <= set(record.names)
    return device.upload([values.get(name, np.nan) for name in record.names])
