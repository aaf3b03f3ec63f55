"""Films the first episode of an evaluation."""

import logging
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw

from rlharness.core import tree
from rlharness.core.backend import repeat_eagerly
from rlharness.core.errors import InputError, RunError
from rlharness.core.files import published
from rlharness.core.tree import Batch, Tree
from rlharness.training.actors.actor import Actor, by_policy, goes_on

log = logging.getLogger(__name__)

GIF_FRAMES = 1000  # all of which are in memory at once
BARS = 32


class GIF:
    def __init__(self, path: Path) -> None:
        self.path, self.frames, self.fps = path, list[Image.Image](), 1.0

    def add(self, picture: Image.Image, fps: float) -> bool:
        """Returns whether it has room for more."""
        self.frames.append(picture.quantize(method=Image.Quantize.FASTOCTREE))
        self.fps = fps
        if is_full := len(self.frames) == GIF_FRAMES:
            log.warning("warning: a GIF ends after %s steps. An .mp4 has no limit.", f"{GIF_FRAMES:,}")
        return not is_full

    def close(self) -> None:
        delay = 10 * max(2, round(100 / self.fps))  # browsers slow a shorter one down
        for first in self.frames[:1]:
            first.save(self.path, save_all=True, append_images=self.frames[1:], duration=delay, loop=0)


class Video:
    def __init__(self, path: Path) -> None:
        self.path, self.size = path, (0, 0)
        self.process: Any = None

    def add(self, picture: Image.Image, fps: float) -> bool:
        if self.process is None:
            self.size = picture.size
            line = ["ffmpeg", "-loglevel", "error", "-y", "-f", "rawvideo", "-pixel_format", "rgb24"]
            line += ["-video_size", f"{picture.width}x{picture.height}", "-framerate", str(fps), "-i", "-"]
            # Players want this pixel format, and it wants even sides.
            line += ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p", f"file:{self.path}"]
            self.process = subprocess.Popen(line, stdin=subprocess.PIPE)
        with suppress(BrokenPipeError):  # `close` says that it failed
            self.process.stdin.write(picture.resize(self.size).tobytes())
        return True

    def close(self) -> None:
        if self.process:
            self.process.communicate()
            if self.process.returncode:
                raise RunError("ffmpeg could not write the video.")


Film = GIF | Video


@contextmanager
def filming(path: Path) -> Iterator[Film]:
    if (suffix := path.suffix.lower()) not in (".gif", ".mp4", ".webm") or path.is_dir():
        raise InputError(f"the video, {path}, must be a file that ends in .gif, .mp4 or .webm.")
    if suffix != ".gif" and not shutil.which("ffmpeg"):
        raise InputError(f"a {suffix} file needs ffmpeg on the PATH. A .gif does not.")
    with published(path) as draft, closing(GIF(draft) if suffix == ".gif" else Video(draft)) as film:
        yield film


class FilmedActor(Actor[Any]):
    def __init__(self, film: Film, *parts: Any) -> None:
        super().__init__(*parts)
        self.film, self.is_rolling = film, True
        self.play = repeat_eagerly(self.step)  # even where the environment could play by itself

    def step(self, noise: Batch) -> Batch:
        if self.is_rolling:
            self.is_rolling = self.film.add(self.picture(), self.env.render_fps)
        step = super().step(noise)
        self.is_rolling &= goes_on(tree.apply(lambda leaf: leaf[None, :1], by_policy(step, self.tasks)[0]))
        return step

    def picture(self) -> Image.Image:
        if (pixels := self.env.render()) is None:
            return bars(tree.first(self.env.observe()["obs"]))
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)):
            raise RunError(
                f"render must give [height, width, 3] uint8, not {list(pixels.shape)} {pixels.dtype}."
            )
        return Image.fromarray(pixels).convert("RGB")


def bars(obs: Tree) -> Image.Image:
    """The first numbers of an observation. A bar's length grows ever more slowly, so that any value fits."""
    numbers = torch.cat([leaf.flatten().float() for leaf in tree.leaves(obs)])[:BARS].tolist()
    image = Image.new("RGB", (480, 16 + 24 * len(numbers)), "white")
    pen = ImageDraw.Draw(image)
    for index, number in enumerate(numbers):
        top, ends = 10 + 24 * index, sorted([290, 290 + 180 * number / (1 + abs(number))])
        pen.rectangle([ends[0], top, ends[1], top + 18], "#0077BB")
        pen.text((10, top), f"{number:.4g}", "#333333", font_size=15)
    return image
