"""Turns the boxes on photographs into outlines, with Segment Anything 2 (Ravi et al., 2024)."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from tqdm import tqdm

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ops.device import fastest_dtype
from pcc_ensemble_ros.simulation.photographs import Photograph

TEACHER = "facebook/sam2.1-hiera-tiny"
_TEACHER_SIDE = 1024
_TEACHER_MEAN = 0.485, 0.456, 0.406
_TEACHER_SPREAD = 0.229, 0.224, 0.225
_KEPT_SIDE = 1008  # pixels; the simulator only ever shrinks a photograph
_SUFFIXES = ".jpg", ".jpeg", ".png"


def _read_boxes(path: Path) -> np.ndarray:
    """(F, 4) left, top, right and bottom, in shares of the picture, from a YOLO label file."""
    try:
        rows = np.array([line.split() for line in path.read_text().splitlines() if line.strip()])
        _, middles, sizes = np.hsplit(rows.astype(np.float32).reshape(len(rows), 5), [1, 3])
    except (OSError, ValueError) as error:
        raise InputError(f"{path} must hold a YOLO box a line: {error}") from error
    return np.hstack([middles - sizes / 2, middles + sizes / 2])


def _outlines(teacher: torch.nn.Module, image: Image.Image, boxes: np.ndarray) -> np.ndarray:
    """(H, W) the box whose fruit each pixel shows, or -1."""
    if not len(boxes):
        return np.full((image.height, image.width), -1, np.int16)
    square = np.array(image.resize((_TEACHER_SIDE, _TEACHER_SIDE))) / 255
    pixels = torch.tensor((square - _TEACHER_MEAN) / _TEACHER_SPREAD).float().permute(2, 0, 1)
    prompts = torch.from_numpy(boxes * _TEACHER_SIDE)
    dtype = fastest_dtype(pixels.device)
    with torch.inference_mode(), torch.autocast("cpu", dtype, dtype != torch.float32):
        found = teacher(pixels[None], input_boxes=prompts[None], multimask_output=False)
    logits = F.interpolate(found.pred_masks[0].float(), image.size[::-1], mode="bilinear")[:, 0]

    left, top, right, bottom = torch.from_numpy(boxes).T[..., None, None]
    across = (torch.arange(image.width) + 0.5) / image.width
    down = (torch.arange(image.height)[:, None] + 0.5) / image.height
    in_box = (left < across) & (across < right) & (top < down) & (down < bottom)
    surest, fruits = (logits * in_box).max(0)
    return torch.where(surest > 0, fruits, -1).short().numpy()


def outline_photographs(images: Path, labels: Path, output: Path, teacher_name: str) -> None:
    """Write a `Photograph` for each image. A second run makes only those that are missing."""
    paths = sorted(path for path in images.glob("*") if path.suffix.lower() in _SUFFIXES)
    if not paths:
        raise InputError(f"{images} holds no JPEG or PNG image")
    boxes = {path: _read_boxes(labels / f"{path.stem}.txt") for path in paths}
    try:
        teacher = import_module("transformers").Sam2Model.from_pretrained(teacher_name).eval()
    except (ImportError, OSError) as error:
        raise InputError(f"outlining needs transformers and {teacher_name}: {error}") from error
    for path in tqdm(paths, "photographs"):
        target = output / f"{path.stem}.npz"
        if target.exists():
            continue
        image = Image.open(path).convert("RGB")
        image.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
        in_pixels = boxes[path] * np.tile(image.size, 2)
        Photograph(np.array(image), _outlines(teacher, image, boxes[path]), in_pixels).save(target)
