"""A long 1080p video that costs as much to seek in as an ordinary one, and little to make."""

from pathlib import Path

import av

from gputrack.evaluation.clip import Clip
from gputrack.evaluation.generated import moving_clip

LENGTH, GROUP = 10_000, 250
"""Frames in all, and from one key frame to the next, as x264 has it by default."""


def group_clip() -> Clip:
    """Frame ``n`` of the video is frame ``n % GROUP`` of this."""
    return moving_clip(GROUP, (1080, 1920), pan=1)


def write_long_video(path: Path) -> None:
    """Encode one group of pictures with x264's defaults, and repeat its packets."""
    group, draft = path.with_stem("group"), path.with_stem("draft")
    with av.open(group, "w") as container:
        stream = container.add_stream("libx264", 30, width=1920, height=1080, pix_fmt="yuv420p")
        for frame in group_clip().frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    with av.open(draft, "w") as container:
        with av.open(group) as source:
            stream = container.add_stream_from_template(source.streams.video[0])
        for repeat in range(LENGTH // GROUP):
            with av.open(group) as source:
                shift = repeat * source.streams.video[0].duration
                for packet in source.demux():
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                        container.mux(packet)
    group.unlink()
    draft.rename(path)
