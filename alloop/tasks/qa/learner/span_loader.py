"""Builds and loads span readers, without any of the code that trains one."""

from pathlib import Path

from alloop.models.base import Loader, Resources
from alloop.models.device import current_device, seeding
from alloop.models.encoders.opening import OpenEncoders
from alloop.models.neural.weights import restore
from alloop.settings import Settings
from alloop.tasks.qa.learner.features import SpanEncoder, open_span_encoder
from alloop.tasks.qa.learner.network import SpanNetwork
from alloop.tasks.qa.learner.reader import Reader, ReaderDescription


class SpanLoader(Loader):
    def __init__(self, settings: Settings, resources: Resources) -> None:
        self.encoders = OpenEncoders(resources, open_span_encoder, settings.model.cache_gb)
        self._samples = settings.model.samples

    def fresh(self, encoder: SpanEncoder, description: ReaderDescription) -> Reader:
        """Return a reader with untrained weights."""
        cutter, features, head = encoder.parts(description)
        network = SpanNetwork(description.sampling.applied_to(features), head).to(current_device()).eval()
        return Reader(network, cutter, description, self._samples)

    def load(self, folder: Path) -> Reader:
        description, tensors, encoder = self.encoders.load(folder, ReaderDescription)
        with seeding(0):
            reader = self.fresh(encoder, description)
        restore(reader.network.weights(), tensors, folder)
        return reader
