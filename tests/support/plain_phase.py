"""The phase workflow written plainly, one library call a step, to hold the fast one against."""

import numpy as np
from scipy import ndimage, signal
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from glandmap import glands
from glandmap.parallel import map_threads


def reconstruct(frames):
    i1, i2, i3, i0 = np.asarray(frames, np.float32)
    sine, cosine = i3 - i1, i0 - i2
    difference = np.arctan2(sine, cosine)
    product = np.sqrt(sine**2 + cosine**2) / 4
    total = (i0 + i2) / 2
    beta = product / np.median((total + np.sqrt(np.maximum(total**2 - 4 * product**2, 0))) / 2)
    return np.arctan2(beta * np.sin(difference), 1 + beta * np.cos(difference))


def responses(phase):
    padded = np.pad(phase, 37, "symmetric")
    return np.stack(list(map_threads(lambda h: signal.fftconvolve(padded, h, "valid"), glands.filter_bank())))


def nearest_textons(phase, textons):
    half_norms = (textons**2).sum(axis=1) / 2
    return np.array(
        [(half_norms - row.T @ textons.T).argmin(axis=1) for row in responses(phase).swapaxes(0, 1)]
    )


def histograms(nearest):
    return list(
        map_threads(lambda k: ndimage.gaussian_filter((nearest == k).astype(np.float32), 45), range(50))
    )


def stroma_probability(phase, tissue, textons, fitted_trees):
    # The surroundings are defined on the grid of cells, so both versions share them.
    around = glands.describe_surroundings(phase, tissue)
    layers = histograms(nearest_textons(phase, textons))
    layers += [glands.cells_to_pixels(layer, phase.shape) for layer in around.transpose(2, 0, 1)]
    votes = np.zeros_like(phase)
    votes[tissue] = fitted_trees.predict_proba(np.stack([layer[tissue] for layer in layers]).T)[:, 1]
    weight = ndimage.gaussian_filter(tissue.astype(np.float32), 18)
    return ndimage.gaussian_filter(votes, 18) / np.maximum(weight, 1e-6)


def dilated(mask, radius):
    return ndimage.distance_transform_edt(~mask) <= radius if mask.any() else mask


def opened(mask, radius):
    return dilated(~dilated(~mask, radius), radius)


def large(mask, area):
    labels, _ = ndimage.label(mask)
    return mask & (np.bincount(labels.ravel()) >= area)[labels]


def holes_filled(mask, area):
    return ndimage.binary_fill_holes(mask) & ~large(~mask, area)


def tissue_mask(phase):
    return holes_filled(~opened(phase <= 0.04, 5), 5000)


def parts(stroma_probability, tissue):
    core = ndimage.binary_fill_holes(~opened(~tissue, 40))
    probability = stroma_probability * tissue
    gland = large(opened(holes_filled(core & (probability < 0.5), 2000), 20), 5000)
    distance = ndimage.distance_transform_edt(gland)
    peaks, _ = ndimage.label(local_maxima(reconstruction(distance - 10, distance)) & gland, np.ones((3, 3)))
    lines = gland & (watershed(-distance, peaks, mask=gland, watershed_line=True) == 0)
    bands, _ = ndimage.label(dilated(lines, 15) & gland)
    for number, box in enumerate(ndimage.find_objects(bands), 1):
        band = bands[box] == number
        if not (probability[box][band].mean() < 0.2 and band.sum() / 31 > 140):
            gland[box] &= ~band
    gland = large(opened(gland, 10), 5000)
    lumen = large(~dilated(~gland, 20) & ~tissue, 1500)
    return np.select([lumen, gland, core], [3, 2, 1], 0).astype(np.uint8)
