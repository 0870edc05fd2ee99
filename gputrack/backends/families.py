"""The kernel families and their functions, for mypy alone, which checks no attribute of a module held in a variable."""

from gputrack.backends.cuda import (
    basins,
    blocks,
    blur,
    contour,
    cues,
    distance,
    edges,
    evidence,
    features,
    flow,
    glance,
    hashing,
    histograms,
    levelset,
    morphology,
    outlines,
    poses,
    refine,
    regions,
    resample,
    rims,
    scene,
    strays,
    subspace,
    summary,
    svm,
    volume,
    warp,
)


class Families:
    """At run time each of these is the device's module. The signatures are those of the CUDA modules."""

    class basins:
        split = staticmethod(basins.split)

    class blocks:
        describe = staticmethod(blocks.describe)
        score = staticmethod(blocks.score)
        paint = staticmethod(blocks.paint)

    class blur:
        box = staticmethod(blur.box)

    class contour:
        solve = staticmethod(contour.solve)

    class cues:
        plain_cues = staticmethod(cues.plain_cues)
        oriented_cues = staticmethod(cues.oriented_cues)
        learn_colours = staticmethod(cues.learn_colours)

    class distance:
        to_positive = staticmethod(distance.to_positive)

    class edges:
        luminance = staticmethod(edges.luminance)
        indicator = staticmethod(edges.indicator)
        paper_weights = staticmethod(edges.paper_weights)

    class evidence:
        carry = staticmethod(evidence.carry)
        fuse = staticmethod(evidence.fuse)

    class glance:
        summarise = staticmethod(glance.summarise)

    class features:
        differentiate = staticmethod(features.differentiate)
        describe = staticmethod(features.describe)

    class flow:
        halve = staticmethod(flow.halve)
        solve_level = staticmethod(flow.solve_level)
        warp = staticmethod(flow.warp)

    class hashing:
        score = staticmethod(hashing.score)
        learn = staticmethod(hashing.learn)
        pick = staticmethod(hashing.pick)
        average = staticmethod(hashing.average)

    class histograms:
        colour_codes = staticmethod(histograms.colour_codes)
        lbp_codes = staticmethod(histograms.lbp_codes)
        count = staticmethod(histograms.count)
        bhattacharyya = staticmethod(histograms.bhattacharyya)

    class levelset:
        evolve = staticmethod(levelset.evolve)
        largest_change = staticmethod(levelset.largest_change)

    class morphology:
        morph = staticmethod(morphology.morph)

    class outlines:
        claim = staticmethod(outlines.claim)
        encode = staticmethod(outlines.encode)
        accept = staticmethod(outlines.accept)

    class poses:
        describe = staticmethod(poses.describe)
        respond = staticmethod(poses.respond)
        breed = staticmethod(poses.breed)

    class refine:
        refine = staticmethod(refine.refine)

    class regions:
        label = staticmethod(regions.label)
        measure = staticmethod(regions.measure)

    class resample:
        resample = staticmethod(resample.resample)

    class rims:
        respond = staticmethod(rims.respond)
        vote = staticmethod(rims.vote)
        paint = staticmethod(rims.paint)

    class scene:
        compare = staticmethod(scene.compare)
        learn = staticmethod(scene.learn)
        smooth = staticmethod(scene.smooth)
        confine = staticmethod(scene.confine)

    class strays:
        drop = staticmethod(strays.drop)

    class subspace:
        products = staticmethod(subspace.products)
        combine = staticmethod(subspace.combine)
        replace_first = staticmethod(subspace.replace_first)
        residuals = staticmethod(subspace.residuals)

    class summary:
        measure_motion = staticmethod(summary.measure_motion)
        measure_mask = staticmethod(summary.measure_mask)

    class svm:
        score = staticmethod(svm.score)
        gram = staticmethod(svm.gram)

    class volume:
        evolve = staticmethod(volume.evolve)
        indicator = staticmethod(volume.indicator)

    class warp:
        patch_errors = staticmethod(warp.patch_errors)
        warp = staticmethod(warp.warp)
