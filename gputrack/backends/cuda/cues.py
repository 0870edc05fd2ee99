from gputrack.backends import layouts
from gputrack.backends.cuda.device import DeviceArray
from gputrack.backends.cuda.module import Module, constants_of

KERNELS = Module("cues", **constants_of(layouts))


def plain_cues(planes: DeviceArray, kinds: DeviceArray, maps: DeviceArray) -> None:
    KERNELS.each("plain_cues", maps.shape[1::-1], planes, kinds, maps, *maps.shape)


def oriented_cues(
    searches: DeviceArray, planes: DeviceArray, colours: DeviceArray, cells: DeviceArray, maps: DeviceArray
) -> None:
    objects, cell_count, _ = maps.shape
    cell_room, room = cells[0].size, maps[0].size
    KERNELS.each_of("pool_cells", objects, cells.shape[1], searches, planes, planes.shape[2], cells, cell_room)
    KERNELS.each_of("finish_cells", objects, cell_count, searches, cells, cell_room, colours, maps, room)


def learn_colours(
    searches: DeviceArray,
    maps: DeviceArray,
    poses: DeviceArray,
    context: float,
    rates: DeviceArray,
    colours: DeviceArray,
) -> None:
    inputs = (searches, maps, maps[0].size, poses, poses.shape[1], context, rates)
    KERNELS.launch("learn_colours", (1, 1, len(maps)), 512, *inputs, colours)
