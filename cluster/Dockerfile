# One image for every node. From the repository root:
#   docker build -f cluster/Dockerfile -t cgap:0.3.0 .
# The wheels of PyTorch and FAISS bring their CUDA libraries; a GPU node adds only its driver.
FROM python:3.12-slim-trixie

# KubeRay's probes call wget, Ray's cluster launcher calls rsync and ssh, and Triton calls gcc.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray

# By name, so that no evidence or case beside the source can enter the image.
COPY pyproject.toml README.md LICENSE /opt/cgap/
COPY cgap /opt/cgap/cgap
COPY jobs/cgap_jobs /opt/cgap/jobs/cgap_jobs
COPY serve/cgap_serve /opt/cgap/serve/cgap_serve
RUN pip install --no-cache-dir '/opt/cgap[nvjpeg]'

USER 1000
WORKDIR /home/ray
# Without this file in HOME, Ray's services ask cloud metadata addresses where they run.
RUN echo '{}' > ray_bootstrap_config.yaml

# Ray posts a report even when statistics are off, so it gets nowhere to go.
ENV HOME=/home/ray \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,video \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

CMD ["cgap", "--help"]
