"""CMC's claims on 100 classes of Tiny ImageNet. All were fixed before its test set was scored."""

from functools import partial

from replicate.claims.cmc import more_accurate
from replicate.claims.criteria import Claim, NoWorse

UNTRAINED = {"untrained": "untrained_authors_probe"}
claim = partial(Claim, kind="paper", controls=UNTRAINED, part="large", confirmatory=True)
CLAIMS = [
    claim(
        "cmc.imagenet100",
        "scale",
        "The authors' recipe learns features that separate ImageNet's classes.",
        "At the large budget, it gives a better linear probe than untrained encoders.",
        more_accurate(("authors_probe", "untrained_authors_probe")),
        paper_result="Tables 1 and 8",
    ),
    claim(
        "cmc.negatives",
        "scale",
        "More negatives give better features.",
        "At the large budget and in the authors' recipe, 4,096 negatives give a better linear "
        "probe than 64.",
        more_accurate(("authors_probe", "negatives64_probe")),
        paper_result="Figure 6",
        seeds=8,
        part="negatives",
    ),
    claim(
        "cmc.nce",
        "scale",
        "NCE is nearly as good as the sampled softmax.",
        "At the middle budget, the interval of the softmax's linear probe less NCE's stays under 1 "
        "point. NCE with one negative must fail that test.",
        NoWorse("authors_probe", "softmax_probe", margin=0.01, poor="negatives1_probe"),
        paper_result="Appendix B.1",
        seeds=8,
        part="sources",
    ),
    claim(
        "cmc.predictive",
        "scale",
        "Contrasting the views gives better features than predicting one from the other.",
        "At the large budget, the authors' recipe gives a better linear probe of the last layer "
        "than prediction on the same crops.",
        more_accurate(("authors_probe", "predictive_probe")),
        paper_result="Tables 7 and 8",
    ),
    claim(
        "cmc.layers",
        "scale",
        "Contrast gains on prediction with depth.",
        "At the large budget, its lead over prediction is larger at the last layer than at the "
        "first.",
        more_accurate(("last_layer_gain", "first_layer_gain")),
        paper_result="Tables 7 and 8",
        controls=UNTRAINED | {"untrained, first layer": "untrained_authors_layer1_probe"},
    ),
    claim(
        "cmc.moco",
        "scale",
        "MoCo's queue gives better features than the memory bank.",
        "At the middle budget, 4,096 keys from a momentum encoder give a better linear probe than "
        "4,096 entries of the bank. Both arms use the softmax.",
        more_accurate(("moco_probe", "softmax_probe")),
        paper_result="Table 9",
        seeds=8,
        part="sources",
    ),
    claim(
        "cmc.authors",
        "scale",
        "In a short training, the book's recipe gives better features than the authors'.",
        "At the large budget, with equal steps, it gives a better linear probe.",
        more_accurate(("book_probe", "authors_probe")),
        kind="extension",
    ),
    claim(
        "cmc.simclr",
        "scale",
        "CMC gives better features than SimCLR. Some summaries of the two papers say so, though "
        "the papers' own figures do not.",
        "At the large budget, with equal operations and the book's recipe for both, it ends with "
        "a better linear probe. In our run, untrained encoders show the same lead.",
        more_accurate(("book_probe", "simclr_probe")),
        kind="extension",
        controls={
            "untrained CMC": "untrained_authors_probe",
            "untrained SimCLR": "untrained_simclr_probe",
        },
    ),
]
