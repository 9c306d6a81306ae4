"""Names what a photograph shows, with an ImageNet classifier that takes float32 [1, 3, 224, 224].

Usage: python classify_photo.py MODEL PHOTO LABELS
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import ingot

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def main(model: str, photo: str, labels: str) -> None:
    session = ingot.InferenceSession(model)
    picture = ImageOps.fit(Image.open(photo).convert("RGB"), (224, 224))
    pixels = (np.asarray(picture, np.float32) / 255 - MEAN) / DEVIATION
    scores = session.run(None, {session.get_inputs()[0].name: pixels.transpose(2, 0, 1)[None]})[0].ravel()
    # Some label files start with an extra "background".
    names = Path(labels).read_text(encoding="utf-8").splitlines()[-len(scores) :]
    for index in np.argsort(-scores)[:3]:
        print(f"{scores[index]:8.3f}  {names[index]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
