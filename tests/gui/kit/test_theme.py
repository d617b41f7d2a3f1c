from itertools import combinations

import numpy as np
import pytest

from oddflow.gui.kit import theme

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
SIGHTS = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def cielab(colour, sight):
    linear = np.array(colour.getRgbF()[:3]) ** 2.2
    x, y, z = np.cbrt(TO_XYZ @ np.clip(sight @ linear, 0, 1) / TO_XYZ.sum(axis=1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("sight", SIGHTS)
@pytest.mark.parametrize("colours", [theme.LIGHT, theme.DARK], ids=lambda each: each.name)
def test_colours_that_stand_side_by_side_differ_for_colour_blind_readers(colours, sight):
    ports, bars = [*colours.ports.values(), colours.ok], [colours.categories[0], colours.error]
    for palette in (colours.categories, colours.scores, ports, bars):
        seen = [cielab(colour, np.array(SIGHTS[sight])) for colour in palette]
        # About 2.3 is just noticeable.
        assert min(np.linalg.norm(one - other) for one, other in combinations(seen, 2)) > 9
