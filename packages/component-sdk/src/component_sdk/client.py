"""A client for a Kubeflow Pipelines server, with the method names of kfp's."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from component_sdk._errors import ArgumentError, ClientError
from component_sdk._kubeflow import bodies
from component_sdk._kubeflow.records import Listing, Record
from component_sdk._kubeflow.transport import Token, Transport, base_url

__all__ = ["Client"]

_FINISHED = ("SUCCEEDED", "FAILED", "SKIPPED", "CANCELED", "ERROR")
_FIRST_PAGE, _LATER_PAGES = 10, 100
_File = str | os.PathLike[str]


class _WaitTimeout(ClientError, TimeoutError):
    pass


class RunPipelineResult:
    """A run that was just created."""

    def __init__(self, client: Client, run_info: Record) -> None:
        self._client = client
        self.run_info = run_info
        self.run_id: str = run_info.run_id
        self.url = f"{client._ui}/#/runs/details/{self.run_id}"

    def wait_for_run_completion(self, timeout: float | timedelta | None = None) -> Record:
        """Wait until the run has ended, and give it.

        Args:
            timeout: The longest wait, in seconds; by default no limit.
        """
        return self._client.wait_for_run_completion(self.run_id, timeout)

    def __repr__(self) -> str:
        return f"RunPipelineResult(run_id={self.run_id})"


class Client:
    """A client for one Kubeflow Pipelines server. It connects to nothing else.

    Answers are records whose fields are attributes, as in kfp. Use it in a `with` block, or call
    `close`.

    Args:
        host: The server's URL; by default `$KF_PIPELINES_ENDPOINT`.
        namespace: The user's namespace, on a multi-user server.
        existing_token: A bearer token, or a function that gives the current one.
        cookies: A `Cookie` header to send.
        proxy: The URL of a proxy.
        ssl_ca_cert: A file of certificates to trust.
        verify_ssl: False accepts any certificate.
        ui_host: The URL that links to runs start with; by default `host`.
        timeout: Seconds to wait for each request.

    Raises:
        ArgumentError: No host is given.
        MissingExtra: The extra `kubeflow` is not installed.
    """

    def __init__(
        self,
        host: str | None = None,
        *,
        namespace: str | None = None,
        existing_token: Token = None,
        cookies: str | None = None,
        proxy: str | None = None,
        ssl_ca_cert: _File | None = None,
        verify_ssl: bool | None = None,
        ui_host: str | None = None,
        timeout: float = 30.0,
    ) -> None:
        host = host or os.environ.get("KF_PIPELINES_ENDPOINT")
        if not host:
            raise ArgumentError("give the server's URL as the host, or set KF_PIPELINES_ENDPOINT")
        self._transport = Transport(
            base_url(host),
            token=existing_token,
            cookies=cookies,
            proxy=proxy,
            ca_file=os.fspath(ssl_ca_cert) if ssl_ca_cert else None,
            verify=verify_ssl is not False,
            timeout=timeout,
        )
        self._ui = (ui_host or self._transport.url).rstrip("/")
        # To kfp, "kubeflow" is where the server runs and not a user's namespace.
        self._namespace = "" if namespace in (None, "kubeflow") else str(namespace)

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r}, namespace={self._namespace!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the client's connections."""
        self._transport.close()

    def get_user_namespace(self) -> str:
        """Give the client's namespace, or an empty string."""
        return self._namespace

    def set_user_namespace(self, namespace: str) -> None:
        """Use this namespace from now on; nothing is saved to disk.

        Args:
            namespace: The user's namespace.
        """
        self._namespace = namespace

    def get_kfp_healthz(self) -> Record:
        """Give the server's health record.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        return Record(self._transport.request("GET", "/healthz"))

    def _on(self, method: str, kind: str, identifier: str, action: str = "") -> Record:
        if not identifier or identifier in (".", ".."):
            raise ArgumentError(f"{identifier!r} is not the id of one of the {kind}")
        path = f"/{kind}/{quote(identifier, safe='')}{action}"
        return Record(self._transport.request(method, path))

    def _list(
        self, path: str, key: str, page_token: str, page_size: int | None, **query: Any
    ) -> Listing:
        def fetch(token: str, size: int = _LATER_PAGES) -> dict[str, Any]:
            paging = {"page_token": token, "page_size": page_size or size}
            return self._transport.request("GET", path, {**paging, **query})

        listing = Listing(fetch(page_token, _FIRST_PAGE), key, fetch)
        return listing if page_size or page_token else listing._whole()

    def _named(self, kind: str, name: str, namespace: str | None) -> Record | None:
        query = {"filter": bodies.name_filter(name), "namespace": namespace}

        def fetch(token: str | None) -> dict[str, Any]:
            return self._transport.request("GET", f"/{kind}", {**query, "page_token": token})

        # The server's database may ignore case, and would then refuse the name as a duplicate.
        listed = Listing(fetch(None), kind, fetch)
        alike = [r for r in listed if (r.display_name or name).casefold() == name.casefold()]
        found = [record for record in alike if record.display_name == name] or alike
        if len(found) > 1:
            raise ClientError(f"{len(found)} {kind} are named {name!r}; use an id")
        return found[0] if found else None

    # Runs

    def create_run_from_pipeline_func(
        self,
        pipeline_func: Any,
        arguments: Mapping[str, Any] | None = None,
        run_name: str | None = None,
        experiment_name: str | None = None,
        namespace: str | None = None,
        pipeline_root: str | None = None,
        enable_caching: bool | None = None,
        cache_key: str | None = None,
        service_account: str | None = None,
        experiment_id: str | None = None,
    ) -> RunPipelineResult:
        """Compile a pipeline and start a run of it.

        Args:
            pipeline_func: A pipeline or a component.
            arguments: The pipeline's inputs by name.
            run_name: The run's name; by default the pipeline's, with the time.
            experiment_name: The experiment to run in, which is created if it is new; by default
                `Default`.
            namespace: The user's namespace; by default the client's.
            pipeline_root: The URI under which the run's artifacts go.
            enable_caching: Turn caching on or off for every top-level task; None leaves each as it
                is.
            cache_key: With `enable_caching`, a cache key for those tasks.
            service_account: The Kubernetes service account of the run's pods.
            experiment_id: An existing experiment, in place of `experiment_name`.

        Returns:
            The new run, with `run_id`, `url`, `run_info` and `wait_for_run_completion(timeout)`.

        Raises:
            ArgumentError: The arguments do not fit the pipeline's inputs.
            ClientError: The server refused the request, or could not be reached.
        """
        if experiment_name is not None and experiment_id is not None:
            raise ArgumentError("give experiment_name or experiment_id, not both")
        ir = bodies.for_cluster(pipeline_func)
        fields = bodies.run_fields(ir, arguments, pipeline_root, enable_caching, cache_key)
        if not experiment_id:
            name = (
                os.environ.get("KF_PIPELINES_OVERRIDE_EXPERIMENT_NAME")
                or experiment_name
                or os.environ.get("KF_PIPELINES_DEFAULT_EXPERIMENT_NAME", "Default")
            )
            experiment_id = self.create_experiment(name, namespace=namespace).experiment_id
        is_file = isinstance(pipeline_func, str | os.PathLike)
        title = Path(pipeline_func).name if is_file else ir.spec["pipelineInfo"]["name"]
        run = self._create_run(
            experiment_id=experiment_id,
            display_name=run_name or f"{title} {datetime.now():%Y-%m-%d %H-%M-%S}",
            service_account=service_account,
            **fields,
        )
        return RunPipelineResult(self, run)

    def create_run_from_pipeline_package(
        self,
        pipeline_file: _File,
        arguments: Mapping[str, Any] | None = None,
        run_name: str | None = None,
        experiment_name: str | None = None,
        namespace: str | None = None,
        pipeline_root: str | None = None,
        enable_caching: bool | None = None,
        cache_key: str | None = None,
        service_account: str | None = None,
        experiment_id: str | None = None,
    ) -> RunPipelineResult:
        """Start a run of a compiled file.

        Args:
            pipeline_file: A compiled pipeline.
            arguments: The pipeline's inputs by name.
            run_name: The run's name; by default the pipeline's, with the time.
            experiment_name: The experiment to run in, which is created if it is new; by default
                `Default`.
            namespace: The user's namespace; by default the client's.
            pipeline_root: The URI under which the run's artifacts go.
            enable_caching: Turn caching on or off for every top-level task; None leaves each as it
                is.
            cache_key: With `enable_caching`, a cache key for those tasks.
            service_account: The Kubernetes service account of the run's pods.
            experiment_id: An existing experiment, in place of `experiment_name`.

        Returns:
            The new run, with `run_id`, `url`, `run_info` and `wait_for_run_completion(timeout)`.

        Raises:
            ArgumentError: The arguments do not fit the pipeline's inputs.
            ClientError: The server refused the request, or could not be reached.
        """
        return self.create_run_from_pipeline_func(
            pipeline_file,
            arguments,
            run_name,
            experiment_name,
            namespace,
            pipeline_root,
            enable_caching,
            cache_key,
            service_account,
            experiment_id,
        )

    def run_pipeline(
        self,
        experiment_id: str | None = None,
        job_name: str | None = None,
        pipeline_package_path: _File | None = None,
        params: Mapping[str, Any] | None = None,
        pipeline_id: str | None = None,
        version_id: str | None = None,
        pipeline_root: str | None = None,
        enable_caching: bool | None = None,
        cache_key: str | None = None,
        service_account: str | None = None,
        namespace: str | None = None,
    ) -> Record:
        """Start a run of a compiled file, or of a pipeline that was uploaded.

        Args:
            experiment_id: The experiment's id.
            job_name: The run's name; required.
            pipeline_package_path: A compiled pipeline.
            params: The pipeline's inputs by name.
            pipeline_id: An uploaded pipeline, in place of a file.
            version_id: Its version; by default the latest.
            pipeline_root: The URI under which the run's artifacts go.
            enable_caching: Turn caching on or off for every top-level task; None leaves each as it
                is.
            cache_key: With `enable_caching`, a cache key for those tasks.
            service_account: The Kubernetes service account of the run's pods.
            namespace: The user's namespace.

        Returns:
            The new run.

        Raises:
            ArgumentError: The arguments do not fit the pipeline's inputs.
            ClientError: The server refused the request, or could not be reached.
        """
        if not job_name or bool(pipeline_package_path) == bool(pipeline_id):
            raise ArgumentError("give job_name, and either pipeline_package_path or pipeline_id")
        ir = bodies.for_cluster(pipeline_package_path) if pipeline_package_path else None
        reference = bodies.without_none(pipeline_id=pipeline_id, pipeline_version_id=version_id)
        return self._create_run(
            experiment_id=experiment_id,
            display_name=job_name,
            pipeline_version_reference=reference if pipeline_id else None,
            service_account=service_account,
            namespace=namespace or None,
            **bodies.run_fields(ir, params, pipeline_root, enable_caching, cache_key),
        )

    def _create_run(self, **fields: Any) -> Record:
        return Record(self._transport.request("POST", "/runs", json=bodies.without_none(**fields)))

    def get_run(self, run_id: str) -> Record:
        """Give a run, with its `state`.

        Args:
            run_id: The run's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        return self._on("GET", "runs", run_id)

    def wait_for_run_completion(
        self, run_id: str, timeout: float | timedelta | None = None, sleep_duration: float = 5
    ) -> Record:
        """Wait until a run has ended, in any way.

        Args:
            run_id: The run's id.
            timeout: The longest wait, in seconds; by default no limit.
            sleep_duration: The longest pause between two requests, in seconds.

        Returns:
            The run.

        Raises:
            TimeoutError: The run had not ended in time.
            ClientError: The server refused the request, or could not be reached.
        """
        seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
        deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        pause = min(0.25, sleep_duration)
        while str((run := self.get_run(run_id)).state).upper() not in _FINISHED:
            left = deadline - time.monotonic()
            if left <= 0:
                raise _WaitTimeout(f"the run {run_id} is still {run.state} after {seconds:g} s")
            time.sleep(min(pause, left))
            pause = min(2 * pause, sleep_duration)
        return run

    def list_runs(
        self,
        page_token: str = "",
        page_size: int | None = None,
        sort_by: str = "",
        experiment_id: str | None = None,
        namespace: str | None = None,
        filter: str | None = None,
    ) -> Listing:
        """List runs.

        Args:
            page_token: A page's `next_page_token`, to get the page after it.
            page_size: The most items to give. With neither this nor a token, all are given.
            sort_by: A field and a direction, such as `"created_at desc"`.
            experiment_id: List only this experiment's runs.
            namespace: The user's namespace; by default the client's.
            filter: A filter in the server's JSON form.

        Returns:
            A record with `runs`. Iterating over it gives every page's.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        scope = {"namespace": namespace or self._namespace}
        scope = {"experiment_id": experiment_id} if experiment_id else scope
        query = {"sort_by": sort_by, "filter": filter, **scope}
        return self._list("/runs", "runs", page_token, page_size, **query)

    def terminate_run(self, run_id: str) -> None:
        """Stop a run.

        Args:
            run_id: The run's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("POST", "runs", run_id, ":terminate")

    def archive_run(self, run_id: str) -> None:
        """Move a run to the archive.

        Args:
            run_id: The run's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("POST", "runs", run_id, ":archive")

    def unarchive_run(self, run_id: str) -> None:
        """Take a run out of the archive.

        Args:
            run_id: The run's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("POST", "runs", run_id, ":unarchive")

    def delete_run(self, run_id: str) -> None:
        """Delete a run.

        Args:
            run_id: The run's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("DELETE", "runs", run_id)

    # Experiments

    def create_experiment(
        self, name: str, description: str | None = None, namespace: str | None = None
    ) -> Record:
        """Give the experiment of this name, and create it if there is none.

        Args:
            name: The experiment's name.
            description: Text for the server's pages.
            namespace: The user's namespace; by default the client's.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        namespace = namespace or self._namespace
        body = bodies.without_none(display_name=name, description=description, namespace=namespace)
        found = self._named("experiments", name, namespace)
        return found or Record(self._transport.request("POST", "/experiments", json=body))

    def get_experiment(
        self,
        experiment_id: str | None = None,
        experiment_name: str | None = None,
        namespace: str | None = None,
    ) -> Record:
        """Give an experiment, by its id or its name.

        Args:
            experiment_id: The experiment's id.
            experiment_name: Its name.
            namespace: The user's namespace; by default the client's.

        Raises:
            ArgumentError: No experiment has that name.
            ClientError: The server refused the request, or could not be reached.
        """
        if experiment_id is not None:
            return self._on("GET", "experiments", experiment_id)
        if experiment_name is None:
            raise ArgumentError("give experiment_id or experiment_name")
        found = self._named("experiments", experiment_name, namespace or self._namespace)
        if found is None:
            raise ArgumentError(f"no experiment is named {experiment_name!r}")
        return found

    def list_experiments(
        self,
        page_token: str = "",
        page_size: int | None = None,
        sort_by: str = "",
        namespace: str | None = None,
        filter: str | None = None,
    ) -> Listing:
        """List experiments.

        Args:
            page_token: A page's `next_page_token`, to get the page after it.
            page_size: The most items to give. With neither this nor a token, all are given.
            sort_by: A field and a direction, such as `"created_at desc"`.
            namespace: The user's namespace; by default the client's.
            filter: A filter in the server's JSON form.

        Returns:
            A record with `experiments`. Iterating over it gives every page's.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        query = {"sort_by": sort_by, "filter": filter, "namespace": namespace or self._namespace}
        return self._list("/experiments", "experiments", page_token, page_size, **query)

    def archive_experiment(self, experiment_id: str) -> None:
        """Move an experiment to the archive.

        Args:
            experiment_id: The experiment's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("POST", "experiments", experiment_id, ":archive")

    def unarchive_experiment(self, experiment_id: str) -> None:
        """Take an experiment out of the archive.

        Args:
            experiment_id: The experiment's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("POST", "experiments", experiment_id, ":unarchive")

    def delete_experiment(self, experiment_id: str) -> None:
        """Delete an experiment.

        Args:
            experiment_id: The experiment's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("DELETE", "experiments", experiment_id)

    # Pipelines

    def upload_pipeline(
        self,
        pipeline_package_path: _File,
        pipeline_name: str | None = None,
        description: str | None = None,
        namespace: str | None = None,
    ) -> Record:
        """Upload a compiled file as a new pipeline.

        Args:
            pipeline_package_path: A compiled pipeline.
            pipeline_name: Its name on the server; by default its own.
            description: Text for the server's pages.
            namespace: Whose pipeline it is; by default it is for all of the server's users.

        Returns:
            The pipeline.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        own_name, form = bodies.upload(pipeline_package_path)
        query = {"name": pipeline_name or own_name, "description": description}
        query["namespace"] = namespace
        return Record(self._transport.request("POST", "/pipelines/upload", query, files=form))

    def upload_pipeline_from_pipeline_func(
        self,
        pipeline_func: Any,
        pipeline_name: str | None = None,
        description: str | None = None,
        namespace: str | None = None,
    ) -> Record:
        """Compile a pipeline and upload it.

        Args:
            pipeline_func: A pipeline or a component.
            pipeline_name: Its name on the server; by default its own.
            description: Text for the server's pages.
            namespace: Whose pipeline it is; by default it is for all of the server's users.

        Returns:
            The pipeline.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        return self.upload_pipeline(pipeline_func, pipeline_name, description, namespace)

    def upload_pipeline_version(
        self,
        pipeline_package_path: _File,
        pipeline_version_name: str,
        pipeline_id: str | None = None,
        pipeline_name: str | None = None,
        description: str | None = None,
    ) -> Record:
        """Upload a compiled file as a new version of a pipeline.

        Args:
            pipeline_package_path: A compiled pipeline.
            pipeline_version_name: The new version's name.
            pipeline_id: The pipeline's id.
            pipeline_name: The pipeline's name, in place of its id.
            description: Text for the server's pages.

        Returns:
            The version.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        if bool(pipeline_id) == bool(pipeline_name):
            raise ArgumentError("give either pipeline_id or pipeline_name")
        _, form = bodies.upload(pipeline_package_path)
        pipeline_id = self.get_pipeline_id(pipeline_name) if pipeline_name else pipeline_id
        if pipeline_id is None:
            raise ArgumentError(f"no pipeline is named {pipeline_name!r}")
        query = {"name": pipeline_version_name, "pipelineid": pipeline_id}
        query = bodies.without_none(**query, description=description or None)
        path = "/pipelines/upload_version"
        return Record(self._transport.request("POST", path, query, files=form))

    def upload_pipeline_version_from_pipeline_func(
        self,
        pipeline_func: Any,
        pipeline_version_name: str,
        pipeline_id: str | None = None,
        pipeline_name: str | None = None,
        description: str | None = None,
    ) -> Record:
        """Compile a pipeline and upload it as a new version.

        Args:
            pipeline_func: A pipeline or a component.
            pipeline_version_name: The new version's name.
            pipeline_id: The pipeline's id.
            pipeline_name: The pipeline's name, in place of its id.
            description: Text for the server's pages.

        Returns:
            The version.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        return self.upload_pipeline_version(
            pipeline_func, pipeline_version_name, pipeline_id, pipeline_name, description
        )

    def get_pipeline_id(self, name: str, namespace: str | None = None) -> str | None:
        """Give the id of the pipeline with this name, or None.

        Args:
            name: The pipeline's name.
            namespace: Whose pipelines to search; by default those of all users.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        found = self._named("pipelines", name, namespace)
        return str(found.pipeline_id) if found else None

    def get_pipeline(self, pipeline_id: str) -> Record:
        """Give an uploaded pipeline.

        Args:
            pipeline_id: The pipeline's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        return self._on("GET", "pipelines", pipeline_id)

    def delete_pipeline(self, pipeline_id: str) -> None:
        """Delete an uploaded pipeline.

        Args:
            pipeline_id: The pipeline's id.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        self._on("DELETE", "pipelines", pipeline_id)

    def list_pipelines(
        self,
        page_token: str = "",
        page_size: int | None = None,
        sort_by: str = "",
        filter: str | None = None,
        namespace: str | None = None,
    ) -> Listing:
        """List uploaded pipelines.

        Args:
            page_token: A page's `next_page_token`, to get the page after it.
            page_size: The most items to give. With neither this nor a token, all are given.
            sort_by: A field and a direction, such as `"created_at desc"`.
            filter: A filter in the server's JSON form.
            namespace: Whose pipelines to search; by default those of all users.

        Returns:
            A record with `pipelines`. Iterating over it gives every page's.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        query = {"sort_by": sort_by, "filter": filter, "namespace": namespace}
        return self._list("/pipelines", "pipelines", page_token, page_size, **query)

    def list_pipeline_versions(
        self,
        pipeline_id: str,
        page_token: str = "",
        page_size: int | None = None,
        sort_by: str = "",
        filter: str | None = None,
    ) -> Listing:
        """List a pipeline's versions.

        Args:
            pipeline_id: The pipeline's id.
            page_token: A page's `next_page_token`, to get the page after it.
            page_size: The most items to give. With neither this nor a token, all are given.
            sort_by: A field and a direction, such as `"created_at desc"`.
            filter: A filter in the server's JSON form.

        Returns:
            A record with `pipeline_versions`. Iterating over it gives every page's.

        Raises:
            ClientError: The server refused the request, or could not be reached.
        """
        path = f"/pipelines/{quote(pipeline_id, safe='')}/versions"
        query = {"sort_by": sort_by, "filter": filter}
        return self._list(path, "pipeline_versions", page_token, page_size, **query)
