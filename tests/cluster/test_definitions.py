import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
import yaml

from cgap_jobs.execution.ray_session import QUIET
from cgap_serve.server import SERVE_ENVIRONMENT
from cgap_serve.settings import TOKEN_VARIABLE

CLUSTER = Path(__file__).resolve().parents[2] / "cluster"
# In a process of its own, because Ray reads its settings on import.
CHECK_SERVE_CONFIG = """
import json, sys
from ray._common.utils import import_attr
from ray.serve.schema import ServeDeploySchema
from cgap_serve import replicas

config = ServeDeploySchema.model_validate(json.load(sys.stdin), extra="forbid")
(application,) = config.applications
assert callable(import_attr(application.import_path)) and set(application.args) == {"case"}
assert all(hasattr(replicas, deployment.name) for deployment in application.deployments)
"""


def load(name):
    return yaml.safe_load((CLUSTER / name).read_text())


def closed(schema):
    """Kubernetes drops or refuses unknown fields, while JSON Schema lets them pass."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    is_object = schema.get("type") == "object" and "properties" in schema
    return {"additionalProperties": False} | inner if is_object else inner


def groups(cluster):
    return {"head": cluster["headGroupSpec"]} | {
        group["groupName"]: group for group in cluster["workerGroupSpecs"]
    }


def container(group):
    (only,) = group["template"]["spec"]["containers"]
    return only


SERVICE = load("kuberay/service.yaml")["spec"]
RAY_CLUSTERS = [load("kuberay/cluster.yaml")["spec"], SERVICE["rayClusterConfig"]]


@pytest.mark.parametrize("name", ["cluster", "job", "service"])
def test_manifests_fit_kuberays_definitions(name):
    if not (folder := os.environ.get("KUBERAY_CRDS")):
        pytest.skip("KUBERAY_CRDS does not name KubeRay's ray-operator/config/crd/bases")
    text = (Path(folder) / f"ray.io_ray{name}s.yaml").read_text()
    definition = yaml.load(text, yaml.CSafeLoader)["spec"]
    manifest = load(f"kuberay/{name}.yaml")
    schemas = {f"{definition['group']}/{v['name']}": v["schema"] for v in definition["versions"]}
    validator = jsonschema.Draft4Validator(
        closed(schemas[manifest["apiVersion"]]["openAPIV3Schema"])
    )
    assert manifest["kind"] == definition["names"]["kind"]
    validator.validate(manifest)
    assert not validator.is_valid(manifest | {"spec": manifest["spec"] | {"misspelt": 1}})


@pytest.mark.parametrize("cluster", RAY_CLUSTERS, ids=["cluster", "service"])
def test_kuberay_clusters_are_closed_and_have_both_groups(cluster):
    assert cluster["authOptions"] == {"mode": "token"}
    assert cluster["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert cluster["headGroupSpec"]["rayStartParams"]["disable-usage-stats"] == "true"
    gpus = {
        name: container(group)["resources"]["limits"].get("nvidia.com/gpu")
        for name, group in groups(cluster).items()
    }
    assert gpus == {"head": None, "cpu": None, "gpu": "1"}


def test_the_job_runs_on_the_cluster():
    job, cluster = load("kuberay/job.yaml"), load("kuberay/cluster.yaml")["metadata"]
    assert job["spec"]["clusterSelector"] == {"ray.io/cluster": cluster["name"]}


def test_the_policy_covers_every_pod_and_admits_only_named_peers():
    policy = load("kuberay/network-policy.yaml")
    namespaces = {load(path)["metadata"]["namespace"] for path in CLUSTER.glob("kuberay/*")}
    assert namespaces == {policy["metadata"]["namespace"]}
    assert policy["spec"]["podSelector"] == {}
    for rule in policy["spec"]["ingress"]:
        (peer,) = rule["from"]
        assert peer == {"podSelector": {}} or (peer["namespaceSelector"] and rule["ports"])


@pytest.mark.parametrize("name", ["kuberay-operator", "kuberay"], ids=["helm", "kustomize"])
def test_the_policy_admits_the_operator(name):
    labels = {"app.kubernetes.io/name": name, "app.kubernetes.io/component": "kuberay-operator"}
    rules = load("kuberay/network-policy.yaml")["spec"]["ingress"]
    (rule,) = [rule for rule in rules if {"port": 8265} in rule.get("ports", ())]
    assert rule["from"][0]["podSelector"]["matchLabels"].items() <= labels.items()


def test_every_pod_of_the_endpoint_has_its_token_and_settings():
    for group in groups(SERVICE["rayClusterConfig"]).values():
        variables = {entry["name"]: entry for entry in container(group)["env"]}
        assert "secretKeyRef" in variables.pop(TOKEN_VARIABLE)["valueFrom"]
        assert {name: entry["value"] for name, entry in variables.items()} == SERVE_ENVIRONMENT


def test_the_serve_config_fits_serves_schema():
    config = json.dumps(yaml.safe_load(SERVICE["serveConfigV2"]))
    command = [sys.executable, "-c", CHECK_SERVE_CONFIG]
    subprocess.run(command, input=config, text=True, check=True, timeout=300)


def test_the_aws_file_fits_rays_schema_and_opens_nothing():
    config = load("aws.yaml")
    schema = Path(find_spec("ray").origin).parent / "autoscaler" / "ray-schema.json"
    jsonschema.validate(config, json.loads(schema.read_text()))
    assert config["auth_mode"] == "token"
    assert config["provider"]["use_internal_ips"]
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert set(config["available_node_types"]) == {"head", "cpu", "gpu"}
    for node in config["available_node_types"].values():
        assert node["node_config"]["SecurityGroupIds"]


def test_aws_containers_ask_nvidias_runtime_for_the_gpus():
    assert "--env NVIDIA_VISIBLE_DEVICES=all" in load("aws.yaml")["docker"]["run_options"]


def test_aws_nodes_fit_ec2s_schema():
    from botocore.session import Session
    from botocore.validate import validate_parameters

    shape = Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for node in load("aws.yaml")["available_node_types"].values():
        request = node["node_config"] | {"MinCount": 1, "MaxCount": 1}
        (request["SubnetId"],) = request.pop("SubnetIds")  # Ray picks one
        validate_parameters(request, shape)
        assert request["InstanceType"] in shape.members["InstanceType"].enum


def test_the_image_asks_for_a_token_and_reports_nothing():
    words = (CLUSTER / "Dockerfile").read_text().split()
    for name, value in (QUIET | {"RAY_AUTH_MODE": "token"}).items():
        assert f"{name}={value}" in words


def test_the_image_and_its_context_hold_only_what_the_wheel_needs():
    project = tomllib.loads((CLUSTER.parent / "pyproject.toml").read_text())
    needed = {"pyproject.toml", project["project"]["readme"], "LICENSE"}
    needed |= set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    lines = map(str.split, (CLUSTER / "Dockerfile").read_text().splitlines())
    copies = [words[1:-1] for words in lines if words[:1] in (["COPY"], ["ADD"])]
    assert {source for sources in copies for source in sources} == needed
    rules = (CLUSTER.parent / ".dockerignore").read_text().splitlines()
    assert "*" in rules and {rule[1:] for rule in rules if rule.startswith("!")} == needed
