"""Decoding a video file or a camera's stream with PyAV, into the bytes of single frames."""

import math
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import simplejpeg
from av.container import InputContainer

from monitor.config.addresses import Address
from monitor.config.models import usable_cores
from monitor.errors import FrameRejectedError
from monitor.images.limits import check_shape

# No playlist and no script, which would name other files and hosts.
FILE_FORMATS = "mov,matroska,avi,mpegts,mpeg,h264,hevc,mjpeg,flv,asf,mxf"
STILL_FORMATS = "mjpeg,image2pipe,jpeg_pipe,png_pipe"
CAMERA_FORMATS = f"{FILE_FORMATS},rtsp,sdp,rtp,mpjpeg,{STILL_FORMATS}"
CAMERA_PROTOCOLS = "rtsp,rtsps,rtp,tcp,tls,http,https"
TIMEOUT_SECONDS = 10.0
JPEG_QUALITY = 95


class Picture(NamedTuple):
    number: int  # Counted from 1 over all of the video's frames, sampled or not.
    seconds: float
    frame: av.VideoFrame | None  # None if it was too damaged to decode.
    lossless: bool

    def encoded(self) -> tuple[str, bytes]:
        """A suffix and a file's content."""
        assert self.frame
        form = self.frame.format
        is_grey, is_deep = len(form.components) == 1, form.components[0].bits > 8
        grey, colour = ("gray16le", "bgr48le") if is_deep else ("gray", "bgr24")
        layout = grey if is_grey and not form.has_palette else colour
        pixels = np.ascontiguousarray(self.frame.to_ndarray(format=layout, threads=1))
        if self.lossless or is_deep:
            return ".png", cv2.imencode(".png", pixels)[1].tobytes()
        # Colour is kept as finely as the video has it.
        sampling = "420" if form.chroma_height(2) == 1 else "444"
        space = ("GRAY", "Gray") if layout == grey else ("BGR", sampling)
        return ".jpg", simplejpeg.encode_jpeg(np.atleast_3d(pixels), JPEG_QUALITY, *space)


@contextmanager
def open_video(source: Path | Address) -> Iterator[InputContainer]:
    """Raises FrameRejectedError, also while it is read, in words that never hold the address."""
    if isinstance(source, Path):
        target, options = f"file:{source}", {"format_whitelist": FILE_FORMATS}
    else:
        target, options = source.url, {"format_whitelist": CAMERA_FORMATS, "tls_verify": "1"}
        options |= {"protocol_whitelist": CAMERA_PROTOCOLS, "rtsp_transport": "tcp"}
        if source.parts.scheme.startswith("http"):
            # A fragment is not sent. It keeps FFmpeg from taking "x.jpg" for a file of known size.
            target += "#"
        options |= {"ca_file": ssl.get_default_verify_paths().cafile or ""}
    try:
        with av.open(target, options=options, timeout=TIMEOUT_SECONDS) as container:
            if not container.streams.video:
                raise FrameRejectedError("it holds no video")
            yield container
    except av.FFmpegError as error:
        raise FrameRejectedError(str(error.strerror)) from None


def is_still(container: InputContainer) -> bool:
    """Whether it is a bare picture, as a snapshot is, with nothing of a stream around it."""
    return container.format.name in STILL_FORMATS.split(",")


def pictures(container: InputContainer, frames_per_second: float | None) -> Iterator[Picture]:
    """The first frame in each interval of the video's own time, or every frame."""
    stream, number, last_slot = container.streams.video[0], 0, None
    context, rate = stream.codec_context, float(stream.guessed_rate or 25)
    context.thread_count = max(usable_cores() // 2, 1)  # The other cores score.
    check_shape((context.height, context.width, 3), 1)
    lossless, start = context.codec.lossless and not context.codec.lossy, None
    for packet in container.demux(stream):
        frames: list[av.VideoFrame | None]
        try:
            frames = list(packet.decode())
        except av.InvalidDataError:
            frames = [None]
        for frame in frames:
            number += 1
            time = frame.time if frame and frame.time is not None else None
            start = time if start is None else start
            seconds = (number - 1) / rate if time is None or start is None else time - start
            slot = math.floor(seconds * frames_per_second + 1e-6) if frames_per_second else number
            if slot != last_slot:
                last_slot = slot
                yield Picture(number, seconds, frame, lossless or context.name == "rawvideo")
