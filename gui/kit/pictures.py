"""Saving a picture."""

from pathlib import Path

from PySide6.QtGui import QImage

from oddflow.engine.errors import OddflowError
from oddflow.engine.storage import safe_write


def save_picture(image: QImage, path: Path) -> None:
    with safe_write.replacing(path) as partial:
        if path.suffix.lower() != ".png":
            raise OddflowError(f'a picture is saved as PNG, so "{path.name}" must end in .png.')
        if not image.save(str(partial), "PNG"):  # type: ignore[call-overload]
            raise OddflowError(f'cannot write "{path}". Choose another place.')
