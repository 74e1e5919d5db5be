"""Releases on which three of paper 5's findings are true, to the digit, under a chosen reading.

They are Denmark's sign flip, the empty semantic set at layer 9, and feature 306's cosine with the
currencies vector. These SAEs test the claims, and say nothing about the paper.
"""

import numpy as np
from scipy.optimize import brentq

from claims.experiments import panel
from claims.experiments.geometry import derive_bank
from harness.inference.engines import Run
from harness.inference.interventions import Patch
from harness.inference.sites import Positions, Site

from .stand_in_saes import write_sae

L0, UNUSUAL_L0 = 56, 20  # on neutral text, where the health check looks
CULPRIT, INERT = 2 * L0, 2 * L0 + 1  # after the features that reconstruct the neutral text
CROWD = range(INERT + 1, INERT + 40)  # with the inert feature, enough to fill a shortlist
DENMARK, COUNTRY_POSITION = ("currencies", "Denmark"), -3


class Layer:
    """Makes SAEs whose features take chosen values at chosen tokens, and are silent elsewhere.

    The prompts and the neutral text have fewer distinct residuals than GPT-2 has dimensions, so a
    linear encoder can give each of them any value.
    """

    def __init__(self, runner, inputs, layer):
        self.site, self._runner = Site(layer, "resid_pre"), runner
        self.items = {(i.domain.name, i.fact.subject): i for i in panel.everything(inputs)}
        runs = {name: item.run() for name, item in self.items.items()}
        runs |= {passage: Run(passage) for passage in inputs.neutral_text.passages}
        streams = runner.streams(list(runs.values()), self.site, Positions.ALL)
        self._stream = np.concatenate(streams).astype("float64")
        ends = np.cumsum([len(stream) for stream in streams])
        self._rows = dict(zip(runs, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        self._neutral = np.concatenate([self._rows[p][1:] for p in inputs.neutral_text.passages])
        self._centre = self._stream[self._neutral].mean(axis=0)
        with_bias = np.pad(self._stream - self._centre, ((0, 0), (0, 1)), constant_values=1)
        self._inverse = np.linalg.pinv(with_bias, rcond=1e-6)

    def write(self, folder, width, features, l0=L0):
        """`features` maps an id to its decoder row and its values by (item, position)."""
        planted = {id_: (row, self._targets(values)) for id_, (row, values) in features.items()}
        planted |= enumerate(self._reconstructing_neutral_text(l0))
        encoder, decoder = (np.zeros((width, len(self._centre) + n), "float32") for n in (1, 0))
        decoder[:, 0] = 1
        for feature, (row, targets) in planted.items():
            encoder[feature], decoder[feature] = self._inverse @ targets, row
        weights = {"W_enc": encoder[:, :-1].T, "b_enc": encoder[:, -1], "W_dec": decoder}
        write_sae(folder / str(self.site), self.site, weights | {"b_dec": self._centre})

    def margin_without(self, name, features):
        """The item's margin once these features are taken out of its stream, without any SAE."""
        stream = self._stream[self._rows[name]]
        for row, values in features.values():
            for (_, position), value in values.items():
                stream[position] -= value * row
        run = self.items[name].run(Patch(self.site, stream.astype("float32")))
        attractor, answer = self._runner.logits([run], [self._tokens(name)])[0]
        return attractor - answer

    def favouring_the_attractors(self, names):
        embedding = self._runner.model.embedding
        return unit(sum(np.subtract(*map(embedding, self._tokens(name))) for name in names))

    def _tokens(self, name):
        item = self.items[name]
        words = item.fact.attractors[panel.ATTRACTORS[item.kind]], item.fact.answer
        return [self._runner.model.first_token(word) for word in words]

    def _targets(self, values):
        targets = np.full(len(self._stream), -1.0)
        for (name, position), value in values.items():
            targets[self._rows[name][position]] = value
        return targets

    def _reconstructing_neutral_text(self, l0):
        """Two features for each of its principal directions, one for either sign."""
        text = self._stream[self._neutral] - self._centre
        directions = np.linalg.svd(text, full_matrices=False).Vh[:l0]
        for row in (*directions, *-directions):
            targets = self._targets({})
            targets[self._neutral] = text @ row
            yield row, targets


class Examples:
    def __init__(self, runner, inputs):
        self._l9, self._l11 = (Layer(runner, inputs, layer) for layer in (9, 11))
        self._width = max(inputs.feature_ids.demonym) + 1
        self._vectors = {
            point: derive_bank(runner, inputs.l11_domains, Site(11, point)).vectors
            for point in ("resid_pre", "resid_post")
        }

    def under_the_first_readings(self, folder):
        self._write_l9(folder, culprit=False, crowd=False)
        self._write_l11(folder, self._row_306("resid_pre", -0.447), ablated=-1.345)

    def under_other_readings(self, folder):
        """An absolute shortlist, ablation at earlier positions too, and block 11's output."""
        self._write_l9(folder, culprit=True, crowd=True, l0=UNUSUAL_L0)
        self._write_l11(folder, self._row_306("resid_post", -0.447), ablated=-1.345, earlier=True)

    def under_no_reading(self, folder):
        self._write_l9(folder, culprit=True, crowd=False)
        self._write_l11(folder, self._row_306("resid_pre", 0.447), ablated=0.5)

    def _write_l9(self, folder, *, culprit, crowd, l0=L0):
        """The crowd is on a control alone, so it pushes the culprit off an absolute shortlist."""
        items = self._l9.items
        errors = [name for name, item in items.items() if item.kind == "semantic"]
        row = self._l9.favouring_the_attractors(errors)
        features = {INERT: (row / 1000, {(name, -1): 100 for name in errors})}
        if culprit:
            features[CULPRIT] = row, {(name, -1): 20 for name in errors}
        if crowd:
            features |= dict.fromkeys(CROWD, (row, {(("capitals", "Japan"), -1): 200}))
        self._l9.write(folder, CROWD.stop, features, l0)

    def _write_l11(self, folder, row, *, ablated, earlier=False):
        def features(value):
            on_the_country = {7776: (row, {(DENMARK, COUNTRY_POSITION): 100})} if earlier else {}
            return {306: (row, {(DENMARK, -1): value}), **on_the_country}

        def miss(value):
            return self._l11.margin_without(DENMARK, features(value)) - ablated

        self._l11.write(folder, self._width, features(brentq(miss, 0, 200, xtol=1e-4)))

    def _row_306(self, point, cosine):
        """It has this cosine with the currencies vector, and is otherwise for Danish."""
        vectors = self._vectors[point]
        every = [vector for bank in self._vectors.values() for vector in bank.values()]
        spanned = np.linalg.qr(np.stack(every).T).Q
        danish = self._l11.favouring_the_attractors([DENMARK])
        across = unit(danish - spanned @ (spanned.T @ danish))
        return cosine * unit(vectors["currencies"]) + np.sqrt(1 - cosine**2) * across


def unit(vector):
    return vector / np.linalg.norm(vector)
