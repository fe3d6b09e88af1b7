"""DrLIM's claims. The paper gives pictures and no scores, so the criteria are the book's.

They were fixed before any run. Never move one after seeing a result.
"""

from replicate.claims.criteria import Claim, Comparison, Threshold

CLAIMS = [
    Claim(
        "drlim.collapse",
        "springs",
        "Without the repulsive term, the map collapses to a point.",
        "The embedding's RMS radius without repulsion is under 1% of that with it.",
        Threshold(("radius_ratio", "<", 0.01)),
    ),
    Claim(
        "drlim.springs",
        "springs",
        "The loss acts as a system of springs, and settles in an equilibrium.",
        "In float64, autograd equals the spring forces to 1e-6, and the largest net force on "
        "free points falls under 1e-3 of its start.",
        Threshold(("force_error", "<=", 1e-6), ("force_left", "<", 1e-3)),
        seeds=1,
    ),
    Claim(
        "drlim.mnist.regions",
        "mnist",
        "4s and 9s fall into two regions, though no label is used.",
        "15-NN digit accuracy is at least 0.90.",
        Threshold(("accuracy", ">=", 0.90)),
    ),
    Claim(
        "drlim.mnist.slant",
        "mnist",
        "The map is ordered by slant.",
        "15-NN regression of slant has an R² of at least 0.70.",
        Threshold(("slant_r2", ">=", 0.70)),
    ),
    Claim(
        "drlim.mnist.even",
        "mnist",
        "The map is covered more evenly than LLE's.",
        "The distance to the 5th nearest point has a lower coefficient of variation than LLE's.",
        Comparison(("lle_unevenness", "unevenness")),
    ),
    Claim(
        "drlim.mnist.unseen",
        "mnist",
        "The map works for images that it never saw.",
        "15-NN accuracy on test points is at least 0.90, and at most 0.03 under the "
        "leave-one-out accuracy on training points.",
        Threshold(("accuracy", ">=", 0.90), ("accuracy_drop", "<=", 0.03)),
    ),
    Claim(
        "drlim.shift.clusters",
        "shifts",
        "With neighbours from pixel space, shifted digits form one cluster per shift.",
        "15-NN shift accuracy is at least 0.95.",
        Threshold(("pixel_shift_accuracy", ">=", 0.95)),
    ),
    Claim(
        "drlim.shift.lle",
        "shifts",
        "LLE on that graph tears the shifts apart and loses the order among digits.",
        "LLE's shift accuracy is at least 0.95, and its digit accuracy is at least 0.10 under "
        "that of DrLIM with the prior graph.",
        Threshold(("lle_shift_accuracy", ">=", 0.95), ("lle_digit_deficit", ">=", 0.10)),
        seeds=1,
    ),
    Claim(
        "drlim.shift.invariant",
        "shifts",
        "With prior knowledge in the graph, the map ignores shifts.",
        "Shift accuracy is at most 0.25 (chance is 0.20), the variance among one image's shifts "
        "is at most 1% of the total, and digit accuracy is at least 0.90.",
        Threshold(
            ("prior_shift_accuracy", "<=", 0.25),
            ("prior_shift_variance", "<=", 0.01),
            ("prior_digit_accuracy", ">=", 0.90),
        ),
    ),
    Claim(
        "drlim.norb.cylinder",
        "norb",
        "An airplane's poses form a cylinder: azimuth around it, elevation along it.",
        "Linear read-outs give the azimuth with a median error of at most 5 degrees, and the "
        "elevation with an R² of at least 0.97.",
        Threshold(("azimuth_error", "<=", 5), ("elevation_r2", ">=", 0.97)),
    ),
    Claim(
        "drlim.norb.lighting",
        "norb",
        "The cylinder ignores the lighting.",
        "The variance among one pose's lightings is at most 1% of the total.",
        Threshold(("lighting_variance", "<=", 0.01)),
    ),
    Claim(
        "drlim.norb.weights",
        "norb",
        "The hidden units look where the airplane is, and not at the background.",
        "The mean absolute first-layer weight is at least twice as high where the airplane ever "
        "appears as on the background.",
        Threshold(("weight_ratio", ">=", 2)),
    ),
    Claim(
        "drlim.norb.lle",
        "norb",
        "LLE, given the same graph, does not find the poses or ignore the lighting.",
        "LLE has at least 10 times DrLIM's lighting variance, or 3 times its azimuth error.",
        Threshold(("lle_lighting_ratio", ">=", 10), ("lle_azimuth_ratio", ">=", 3), either=True),
        seeds=1,
    ),
]
