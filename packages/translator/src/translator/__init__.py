"""Any translation model in, one ONNX file out, and a class that translates with that file."""

from translator._errors import TranslatorError, TranslatorWarning
from translator._runtime.translator import Hypothesis, Translator

__all__ = ["Hypothesis", "Translator", "TranslatorError", "TranslatorWarning"]
