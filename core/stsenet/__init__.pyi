from .inference.classifier import Classifier as Classifier
from .inference.classifier import Regressor as Regressor
from .inference.features import embed as embed
from .inference.prediction import predict as predict
from .inference.streaming import StreamingPredictor as StreamingPredictor
from .model.checkpoints import load_original as load_original
from .model.describe import describe as describe
from .model.export import export as export
from .model.frontend import FrontEnd as FrontEnd
from .model.network import Network as Network
from .model.response_plot import plot_bands as plot_bands
from .model.saving import load as load
from .model.saving import save as save
from .registry.discovery import register as register
from .stages import Band as Band
from .study.final_model import train as train
from .study.inspection import inspect as inspect
from .study.reporting import rebuild_report as rebuild_report
from .study.runner import ablate as ablate

__version__: str
