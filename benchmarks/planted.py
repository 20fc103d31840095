"""Changes planted in good frames, with their true masks.

The outline's constants are chosen on these, so that no labelled frame of a public set decides one.
"""

import cv2
import numpy as np

KINDS = ("object", "stain", "crack", "scratch")


def smooth_noise(random, shape, width):
    field = cv2.GaussianBlur(random.standard_normal(shape[:2]).astype(np.float32), (0, 0), width)
    return field / field.std()


def blob(random, shape, size):
    """An irregular, often elongated patch about `size` pixels across, near the middle."""
    rows, columns = np.indices(shape[:2], dtype=np.float32)
    centre = random.uniform(0.25, 0.75, 2) * shape[:2]
    offset = (columns - centre[1] + 1j * (rows - centre[0])) * np.exp(1j * random.uniform(0, np.pi))
    stretch = random.uniform(1, 2)
    radius = np.hypot(offset.real / stretch, offset.imag * stretch) / (size / 2)
    return radius + 0.15 * smooth_noise(random, shape, size / 5) < 1


def plant(random, frame, kind, size):
    """Returns the changed 8-bit frame and its mask."""
    picture = np.atleast_3d(frame).astype(np.float32)
    shape = picture.shape
    mask = blob(random, shape, size)
    if kind == "object":  # Opaque, with parts of several colours.
        parts = np.digitize(smooth_noise(random, shape, size / 6), [-0.7, 0, 0.7])
        colours = random.uniform(20, 220, (4, 1)) + random.normal(0, 25, (4, shape[2]))
        changed = colours[parts] + 8 * smooth_noise(random, shape, 1)[..., None]
    elif kind == "stain":
        changed = picture * random.uniform(0.55, 0.8, shape[2])
    elif kind == "crack":  # The same material, broken up, with a few glints.
        rows, columns = np.indices(shape[:2], dtype=np.float32)
        moved = [axis + 4 * smooth_noise(random, shape, 4) for axis in (columns, rows)]
        changed = np.atleast_3d(
            cv2.remap(picture, *moved, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
        )
        changed += 60 * np.maximum(smooth_noise(random, shape, 1.5) - 1.2, 0)[..., None]
    else:
        start = random.uniform(0.3, 0.7, 2) * shape[1::-1]
        angle = random.uniform(0, 2 * np.pi)
        end = start + 1.5 * size * np.array([np.cos(angle), np.sin(angle)])
        ends = (tuple(point.astype(int).tolist()) for point in (start, end))
        mask = cv2.line(np.zeros(shape[:2], np.uint8), *ends, 1, int(random.integers(1, 3))) > 0
        changed = picture + np.where(picture[mask].mean() > 128, -1, 1) * random.uniform(30, 70)
    blur = 0.6 if kind == "scratch" else random.uniform(0.6, 1.6)  # Of lens, motion and codec.
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), blur)[..., None]
    result = np.rint(picture + cover * (changed - picture)).clip(0, 255).astype(np.uint8)
    return result.reshape(frame.shape), mask


def moving_material(random, kind, frames, side=256, step=37):
    """Grey frames of a web that travels `step` pixels between them: felt, metal or fabric."""
    shape = (frames * step + side, side)
    web = 12 * smooth_noise(random, shape, 1.5) + 6 * smooth_noise(random, shape, 6)
    if kind == "metal":
        brushing = random.normal(0, 50, shape).astype(np.float32)
        web = 0.3 * web + cv2.GaussianBlur(brushing, (0, 0), 0.7, sigmaY=12)
    elif kind == "fabric":
        rows, columns = np.indices(shape)
        web = 0.5 * web + 25 * np.sin(0.7 * columns) * np.sin(0.63 * rows)
    views = (web[top : top + side] for top in range(0, frames * step, step))
    return [np.rint(random.normal(128 + view, 2)).clip(0, 255).astype(np.uint8) for view in views]
