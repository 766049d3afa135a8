"""The artifact types."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

WORKSPACE_MOUNT = "/kfp-workspace"
_MOUNTS = {"gs://": "/gcs/", "s3://": "/s3/", "minio://": "/minio/"}


def uri_of(path: str) -> str:
    """The URI that a backend mounts at `path`; any other path is its own URI."""
    for scheme, mount in _MOUNTS.items():
        if path.startswith(mount):
            return scheme + path[len(mount) :]
    return path


def _path_of(uri: str) -> str:
    for scheme, mount in _MOUNTS.items():
        if uri.startswith(scheme):
            return mount + uri[len(scheme) :]
    if uri.startswith("oci://"):
        return "/oci/" + uri[len("oci://") :].replace("/", "_")
    return uri


class Artifact:
    """A file or folder that passes between tasks, with its metadata.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.Artifact"
    schema_version = "0.0.1"
    custom_path = ""

    def __init__(
        self,
        name: str | None = None,
        uri: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> None:
        self.name = name or ""
        self.uri = os.fspath(uri or "")
        self.metadata = metadata or {}

    @property
    def path(self) -> str:
        """Where the task reads or writes the artifact."""
        path = self.custom_path or _path_of(self.uri)
        if self.metadata.get("_kfp_workspace") is True:
            path = os.path.join(WORKSPACE_MOUNT, ".artifacts", path.lstrip("/"))
        if self.schema_title == "system.Model" and self.uri.startswith("oci://"):
            path += "/models"
        return path

    @path.setter
    def path(self, path: str) -> None:
        self.uri = uri_of(os.fspath(path))

    def set_path(self, path: str) -> None:
        """Have the artifact's contents taken from `path`; its URI stays.

        Args:
            path: A file or folder, which is copied when the task ends.
        """
        self.custom_path = os.fspath(path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(uri={self.uri!r}, metadata={self.metadata!r})"


class Dataset(Artifact):
    """A file or folder of data.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.Dataset"


class Model(Artifact):
    """A trained model.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.Model"

    @property
    def framework(self) -> str:
        """The name of the model's framework, kept in its metadata."""
        return str(self.metadata.get("framework", ""))

    @framework.setter
    def framework(self, framework: str) -> None:
        self.metadata["framework"] = framework


class HTML(Artifact):
    """An HTML page, which the run's report shows.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.HTML"


class Markdown(Artifact):
    """Markdown text, which the run's report shows.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.Markdown"


class Metrics(Artifact):
    """Named numbers.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.Metrics"

    def log_metric(self, metric: str, value: float) -> None:
        """Record one number.

        Args:
            metric: Its name.
            value: The number.
        """
        self.metadata[metric] = value


class ClassificationMetrics(Artifact):
    """A ROC curve and a confusion matrix.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.ClassificationMetrics"

    def log_roc_data_point(self, fpr: float, tpr: float, threshold: float) -> None:
        """Add one point to the ROC curve.

        Args:
            fpr: The false positive rate.
            tpr: The true positive rate.
            threshold: The threshold that gave them.
        """
        if abs(threshold) == float("inf"):  # as scikit-learn's first is; JSON has no infinity
            threshold = sys.float_info.max if threshold > 0 else -sys.float_info.max
        point = {"confidenceThreshold": threshold, "recall": tpr, "falsePositiveRate": fpr}
        self.metadata.setdefault("confidenceMetrics", []).append(point)

    def log_roc_curve(
        self, fpr: Sequence[float], tpr: Sequence[float], threshold: Sequence[float]
    ) -> None:
        """Add a ROC curve, as scikit-learn's `roc_curve` gives it.

        Args:
            fpr: The false positive rates.
            tpr: The true positive rates.
            threshold: The thresholds; infinity is kept as the largest float.
        """
        lengths = (len(fpr), len(tpr), len(threshold))
        if len(set(lengths)) > 1:
            raise ValueError(f"fpr, tpr and threshold must be equally long, not {lengths}")
        for index, rate in enumerate(fpr):
            self.log_roc_data_point(rate, tpr[index], threshold[index])

    def set_confusion_matrix_categories(self, categories: Sequence[str]) -> None:
        """Start a confusion matrix of zeros.

        Args:
            categories: The labels, in the order of the rows and columns.
        """
        self.metadata["confusionMatrix"] = {
            "annotationSpecs": [{"displayName": category} for category in categories],
            "rows": [{"row": [0] * len(categories)} for _ in categories],
        }

    def log_confusion_matrix_row(self, row_category: str, row: Sequence[float]) -> None:
        """Set one row of the confusion matrix.

        Args:
            row_category: The true label.
            row: The count for each predicted label.
        """
        cells = self._row(row_category)
        if len(row) != len(cells):
            raise ValueError(f"a row needs {len(cells)} values, one a category, not {len(row)}")
        cells[:] = row

    def log_confusion_matrix_cell(self, row_category: str, col_category: str, value: int) -> None:
        """Set one cell of the confusion matrix.

        Args:
            row_category: The true label.
            col_category: The predicted label.
            value: The count.
        """
        self._row(row_category)[self._position(col_category)] = value

    def log_confusion_matrix(
        self, categories: Sequence[str], matrix: Sequence[Sequence[float]]
    ) -> None:
        """Set the whole confusion matrix.

        Args:
            categories: The labels, in the order of the rows and columns.
            matrix: One row of counts for each true label.
        """
        if len(matrix) != len(categories):
            raise ValueError(f"the matrix needs {len(categories)} rows, not {len(matrix)}")
        self.set_confusion_matrix_categories(categories)
        for index, category in enumerate(categories):
            self.log_confusion_matrix_row(category, matrix[index])

    def _position(self, category: str) -> int:
        specs = self.metadata.get("confusionMatrix", {}).get("annotationSpecs", [])
        known = [spec["displayName"] for spec in specs]
        if category not in known:
            raise ValueError(f"{category!r} is not one of the categories {known}")
        return known.index(category)

    def _row(self, category: str) -> Any:
        position = self._position(category)
        return self.metadata["confusionMatrix"]["rows"][position]["row"]


class SlicedClassificationMetrics(Artifact):
    """Classification metrics for each slice of the data.

    Args:
        name: The artifact's name.
        uri: Its local path or remote address.
        metadata: JSON data that goes with it.
    """

    schema_title = "system.SlicedClassificationMetrics"

    def log_roc_reading(self, slice: str, threshold: float, tpr: float, fpr: float) -> None:
        """Add one point to the ROC curve.

        Args:
            slice: The name of the part of the data.
            threshold: The threshold that gave them.
            tpr: The true positive rate.
            fpr: The false positive rate.
        """
        self._slice(slice).log_roc_data_point(fpr, tpr, threshold)

    def load_roc_readings(self, slice: str, readings: Sequence[Sequence[float]]) -> None:
        """Add a ROC curve.

        Args:
            slice: The name of the part of the data.
            readings: Three lists: thresholds, true positive rates and false positive rates.
        """
        threshold, tpr, fpr = readings
        self._slice(slice).log_roc_curve(fpr, tpr, threshold)

    def set_confusion_matrix_categories(self, slice: str, categories: Sequence[str]) -> None:
        """Start a confusion matrix of zeros.

        Args:
            slice: The name of the part of the data.
            categories: The labels, in the order of the rows and columns.
        """
        self._slice(slice).set_confusion_matrix_categories(categories)

    def log_confusion_matrix_row(self, slice: str, row_category: str, row: Sequence[int]) -> None:
        """Set one row of the confusion matrix.

        Args:
            slice: The name of the part of the data.
            row_category: The true label.
            row: The count for each predicted label.
        """
        self._slice(slice).log_confusion_matrix_row(row_category, row)

    def log_confusion_matrix_cell(
        self, slice: str, row_category: str, col_category: str, value: int
    ) -> None:
        """Set one cell of the confusion matrix.

        Args:
            slice: The name of the part of the data.
            row_category: The true label.
            col_category: The predicted label.
            value: The count.
        """
        self._slice(slice).log_confusion_matrix_cell(row_category, col_category, value)

    def load_confusion_matrix(
        self, slice: str, categories: Sequence[str], matrix: Sequence[Sequence[int]]
    ) -> None:
        """Set the whole confusion matrix.

        Args:
            slice: The name of the part of the data.
            categories: The labels, in the order of the rows and columns.
            matrix: One row of counts for each true label.
        """
        self._slice(slice).log_confusion_matrix(categories, matrix)

    def _slice(self, name: str) -> ClassificationMetrics:
        slices = self.metadata.setdefault("evaluationSlices", [])
        entry = next((entry for entry in slices if entry["slice"] == name), None)
        if entry is None:
            entry = {"slice": name, "sliceClassificationMetrics": {}}
            slices.append(entry)
        view = ClassificationMetrics()
        view.metadata = entry["sliceClassificationMetrics"]
        return view


SYSTEM_TYPES: dict[str, type[Artifact]] = {}
# feature: any-artifact, paths
SYSTEM_TYPES.update(
    (kind.schema_title, kind)
    for kind in (
        Dataset,
        Model,
        HTML,
        Markdown,
        Metrics,
        ClassificationMetrics,
        SlicedClassificationMetrics,
    )
)


def type_named(name: str) -> type[Artifact]:
    """The type that a component YAML or `InputPath` calls `name`; Artifact if there is none."""
    by_name = {kind.__name__.lower(): kind for kind in SYSTEM_TYPES.values()}
    return by_name.get(name.lower(), Artifact)


def artifact_from_json(fields: dict[str, Any], declared: Any = Artifact) -> Any:
    """An object for a backend's RuntimeArtifact; `declared` is the annotated class."""
    if declared.__name__ == "Artifact":
        declared = SYSTEM_TYPES.get(fields.get("type", {}).get("schemaTitle"), declared)
    # Google Cloud's artifact types have constructors of their own, and this factory.
    make = getattr(declared, "_from_executor_fields", declared)
    return make(
        name=fields.get("name", ""),
        uri=fields.get("uri", ""),
        metadata=dict(fields.get("metadata") or {}),
    )
