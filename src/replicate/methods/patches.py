"""CMC with a patch loss, which the paper uses where there are few images."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Generator, Tensor, nn

from replicate.losses.infonce import multiview_loss
from replicate.losses.patches import PatchEmbeddings, patch_loss
from replicate.methods.cmc import Branches, Recipe
from replicate.models.encoders import Encoder, layer_maps, layer_widths, mlp

EMBEDDING = 64


class PatchHead(nn.Module):
    """Embeds an encoder's last maps as a whole, and the maps of some layers place by place."""

    def __init__(self, widths: Sequence[int], layers: slice) -> None:
        super().__init__()
        self.layers = layers
        self.whole = mlp(widths[-1], widths[-1], EMBEDDING)
        self.local = nn.ModuleList(mlp(width, EMBEDDING, EMBEDDING) for width in widths[layers])

    def forward(self, maps: Sequence[Tensor]) -> PatchEmbeddings:
        places = [layer.flatten(2).mT for layer in maps]  # each (n, places, channels)
        whole = self.whole(places[-1].mean(dim=1))
        local = [head(at) for head, at in zip(self.local, places[self.layers], strict=True)]
        return PatchEmbeddings(whole, torch.cat(local, dim=1))


class PatchContrastive(Branches):
    """Encoders of maps, with one of the losses that ``patch_loss`` names.

    The paper's, "global_local", takes local features from the first ``local_layers`` layers, and
    with a single view it is Deep InfoMax. The other losses use the last layer alone.
    """

    def __init__(
        self, encoders: Sequence[Encoder], recipe: Recipe, kind: str, local_layers: int
    ) -> None:
        layers = slice(local_layers) if kind == "global_local" else slice(-1, None)
        super().__init__(encoders, [PatchHead(layer_widths(each), layers) for each in encoders])
        self.recipe = recipe
        self.pair_loss = partial(patch_loss, kind)

    def features(self, views: Sequence[Tensor]) -> list[list[Tensor]]:  # type: ignore[override]
        """Return each view's maps, layer by layer."""
        return [layer_maps(*branch) for branch in zip(self.encoders, views, strict=True)]

    def loss(self, views: Sequence[Tensor], rows: Tensor, generator: Generator) -> Tensor:
        recipe = self.recipe
        z = self(views)
        if len(z) == 1:
            return self.pair_loss(z[0], z[0], recipe.temperature)
        return multiview_loss(z, recipe.graph, recipe.temperature, pair_loss=self.pair_loss)
