from component_sdk import dsl, kubernetes


@dsl.component
def step(text: str = "") -> str:
    return text


@dsl.pipeline
def task_settings(cpu: str, memory: str, count: int, kind: str, image: str):
    step().set_cpu_request("500m").set_cpu_limit("2").set_memory_request("512Mi")
    for amount in ("1", "7K", "7Ki", "7M", "7G", "7Gi", "7T", "7Ti", "7P", "7Pi", "7E", "7Ei"):
        step().set_memory_limit(amount)
    step().set_accelerator_type("nvidia.com/gpu")
    step().set_accelerator_limit(2).set_accelerator_type("nvidia.com/gpu")
    step().add_node_selector_constraint("tpu").set_gpu_limit("4")
    step().set_accelerator_type("tpu").set_accelerator_limit(0)
    step().set_accelerator_limit(1)
    step().set_cpu_limit(cpu).set_cpu_request(step().output).set_memory_limit(memory)
    step().set_memory_request(memory).set_accelerator_type(kind).set_accelerator_limit(count)
    step().set_container_image("other:1").set_display_name("Another image")
    step().set_container_image(image)
    with dsl.If(count > 0):
        step().set_container_image(f"registry.example/{image}")
    step().set_caching_options(False)
    step().set_caching_options(True, cache_key="key")
    step().set_retry(0)
    step().set_retry(3, "30s", 1.5, "2 hours", policy="OnError")
    step().set_retry(num_retries=1, backoff_duration="1d", backoff_max_duration="2w")
    step().set_env_variable("B", "1").set_env_variable("A", "").set_env_variable("B", "2")
    step().set_debug_pause()
    step().set_debug_pause(before=True, on_error=True).after(step(), step())


@dsl.pipeline(
    pipeline_config=dsl.PipelineConfig(
        workspace=dsl.WorkspaceConfig(
            "10Gi", dsl.KubernetesWorkspaceConfig(pvcSpecPatch={"storageClassName": "fast"})
        ),
        ttl_seconds_after_finished=60,
        ttl_seconds_after_success=0,
        ttl_seconds_after_failure=5,
        active_deadline_seconds=3600,
    )
)
def configured():
    kubernetes.set_timeout(step(text=dsl.WORKSPACE_PATH_PLACEHOLDER), 5)
    dsl.importer("gs://a", dsl.Dataset, download_to_workspace=True)


@dsl.pipeline(pipeline_config=dsl.PipelineConfig(workspace=dsl.WorkspaceConfig(size="1G")))
def plain_workspace():
    step()


@dsl.pipeline
def constant_kubernetes_settings():
    task = step()
    kubernetes.use_secret_as_env(task, "secret", {"key": "KEY", "other": "OTHER"})
    kubernetes.use_secret_as_volume(task, "secret", "/secret", optional=True)
    kubernetes.use_config_map_as_env(task, "map", {"key": "KEY"}, optional=True)
    kubernetes.use_config_map_as_volume(task, "map", "/map")
    kubernetes.use_field_path_as_env(task, "POD", "metadata.name")
    kubernetes.mount_pvc(task, "claim", "/data", sub_path="part")
    kubernetes.add_ephemeral_volume(task, "a", "/a", ["ReadWriteOnce"], "1Gi")
    kubernetes.add_ephemeral_volume(task, "b", "/b", [], "1Gi", "fast", {"l": "1"}, {"a": "2"})
    kubernetes.add_ephemeral_volume(task, "c", "/c", ["ReadWriteOnce"], "1Gi", "")
    kubernetes.empty_dir_mount(task, "d", "/d")
    kubernetes.empty_dir_mount(task, "e", "/e", medium="Memory", size_limit="1Gi")
    kubernetes.empty_dir_mount(task, "f", "/f", medium="")
    kubernetes.add_pod_label(kubernetes.add_pod_label(task, "a", "1"), "b", "")
    kubernetes.add_pod_annotation(task, "note", "text")
    kubernetes.set_image_pull_policy(task, "Always")
    kubernetes.set_image_pull_secrets(task, ["one", "two"])
    kubernetes.set_timeout(task, 20)
    kubernetes.set_security_context(task, run_as_user=0, run_as_non_root=False)
    kubernetes.set_security_context(task, run_as_group=5)
    kubernetes.add_init_container(task, "plain", "alpine")
    kubernetes.add_init_container(
        task, "full", "alpine", ["sh"], ["-c"], {"A": "1", "B": ""}, {"d": "/d"}, "Always",
        {"cpu": "1"}, {"memory": "1G"},
    )  # fmt: skip
    kubernetes.add_node_selector(task, "zone", "a")
    kubernetes.add_node_selector_json(task, {"disk": "ssd"})
    kubernetes.add_toleration(task, "key", "Equal", "value", "NoSchedule", 0)
    kubernetes.add_toleration(task)
    kubernetes.add_toleration_json(task, {"key": "a", "toleration_seconds": 5})
    kubernetes.add_toleration_json(task, [{"key": "b"}, {"operator": "Exists"}])
    selector = {"key": "disk", "operator": "In", "values": ["ssd"]}
    kubernetes.add_node_affinity(task, [selector], [{"key": "a", "operator": "Exists"}], weight=5)
    kubernetes.add_node_affinity_json(task, {"preferredDuringSchedulingIgnoredDuringExecution": []})
    required = {"nodeSelectorTerms": [{"matchExpressions": [selector]}]}
    kubernetes.add_node_affinity_json(
        task, {"requiredDuringSchedulingIgnoredDuringExecution": required}
    )
    kubernetes.add_resource_claim(task, "template")
    kubernetes.add_resource_claim_json(task, kubernetes.ResourceClaimConfig("one"))
    kubernetes.add_resource_claim_json(task, [kubernetes.ResourceClaimConfig("two")])
    kubernetes.set_timeout(kubernetes.set_timeout(step(), 5), 0)
    step().platform_config["elsewhere"] = {"queue": "fast"}


@dsl.pipeline
def kubernetes_settings_from_parameters(name: str, mapping: dict):
    claim = kubernetes.CreatePVC(pvc_name_suffix="-a", access_modes=["ReadWriteOnce"], size="1Gi")

    def use(task):
        for value in (name, claim.output):
            kubernetes.mount_pvc(task, value, "/data")
            kubernetes.use_secret_as_env(task, value, {"key": "KEY"})
            kubernetes.use_secret_as_volume(task, value, "/secret")
            kubernetes.use_config_map_as_env(task, value, {"key": "KEY"})
            kubernetes.use_config_map_as_volume(task, value, "/map")
        kubernetes.set_image_pull_secrets(task, [name, "fixed"])
        kubernetes.add_node_selector_json(task, mapping)
        kubernetes.add_toleration_json(task, mapping)
        kubernetes.add_node_affinity_json(task, mapping)
        return kubernetes.add_resource_claim_json(task, mapping)

    first = use(step())
    with dsl.ParallelFor(["a", "b"]) as item:
        kubernetes.mount_pvc(use(step()), item, "/item")
    kubernetes.DeletePVC(pvc_name=claim.output).after(first)
    with dsl.ExitHandler(kubernetes.use_secret_as_env(step(), name, {"key": "KEY"})):
        step()
