"""Draw the pictures of measures.md: python docs/draw_measures.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle
from PIL import Image
from skimage import data

from gpuweyl.discrepancy.measures import misalignment

IMAGES = Path(__file__).parent / "images"


def draw_curves():
    per_unit = 50
    bars = np.repeat([0, 1, 0, 1, 0], per_unit)
    shifts = np.arange(-4 * per_unit, 4 * per_unit + 1) / per_unit
    figure, axes = plt.subplots(2, 3, figsize=(9, 4.6), layout="constrained")
    first, *rest = axes.flat
    first.stairs(bars, np.arange(bars.size + 1) / per_unit, fill=True, color="0.4")
    first.set(title="1. The pattern", xlabel="x")
    # Norms are sums over samples, so they are rescaled to the paper's integrals.
    panels = [
        ("2. Correlation", "correlation", 1),
        ("3. Mutual information", "mutual-information", 1),
        ("4. Bhattacharyya", "bhattacharyya", 1),
        ("5. Euclidean distance", "lp", per_unit**0.5),
        ("6. Discrepancy", "discrepancy", per_unit),
    ]
    for axis, (title, measure, unit) in zip(rest, panels, strict=True):
        curve = misalignment(bars, 4 * per_unit, measure=measure) / unit
        axis.plot(shifts, curve, color="C3" if measure == "discrepancy" else "C0")
        axis.set(title=title, xlabel="shift")
    save(figure, "measures-curves.png")


def draw_surfaces():
    top, left, size, reach = 390, 236, 120, 60
    photograph = data.camera()
    # Zeros surround a pattern, so the grass is brought near zero and the tripod is what moves.
    patch = photograph[top : top + size, left : left + size]
    pattern = np.abs(patch - np.median(patch))
    surfaces = {
        "Bhattacharyya": misalignment(pattern, reach, measure="bhattacharyya"),
        "Correlation": misalignment(pattern, reach, measure="correlation"),
        "Discrepancy": misalignment(pattern, reach, kind="corner") / pattern.sum(),
    }
    shifts = np.arange(-reach, reach + 1)
    figure = plt.figure(figsize=(9, 5.8), layout="constrained")
    upper, lower = figure.subfigures(2, height_ratios=(1, 1.15))
    scene, along_x, along_y = upper.subplots(1, 3)
    scene.imshow(photograph, cmap="gray")
    scene.add_patch(Rectangle((left, top), size, size, fill=False, color="C3", linewidth=1.5))
    scene.set_title("9. The patch")
    scene.set_axis_off()
    along_x.set(title="10. Cut along x", xlabel="shift in pixels")
    along_y.set(title="10. Cut along y", xlabel="shift in pixels")
    axes = lower.subplots(1, 3, subplot_kw={"projection": "3d"})
    styles = [{"color": "0.6"}, {"color": "C0", "linestyle": "--"}, {"color": "C3"}]
    for i, (name, surface) in enumerate(surfaces.items()):
        along_x.plot(shifts, surface[reach], label=name, **styles[i])
        along_y.plot(shifts, surface[:, reach], **styles[i])
        axes[i].plot_surface(*np.meshgrid(shifts, shifts), surface, cmap="viridis")
        axes[i].set(title=f"{11 + i}. {name}", xlabel="x", ylabel="y")
        axes[i].set(xticks=(-50, 0, 50), yticks=(-50, 0, 50))
        axes[i].set_box_aspect(None, zoom=0.95)
        axes[i].view_init(elev=24)
    upper.legend(loc="outside lower right", ncols=3, frameon=False)
    save(figure, "measures-surfaces.png")


def save(figure, name):
    figure.canvas.draw()
    picture = Image.fromarray(np.asarray(figure.canvas.buffer_rgba())).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT).save(IMAGES / name, optimize=True)


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False})
    draw_curves()
    draw_surfaces()
