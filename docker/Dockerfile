# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t gputrack .
#   docker build -f docker/Dockerfile --target cuda -t gputrack:cuda .

FROM python:3.12-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
# Compiled kernels are cached under HOME, which must be writable for any --user.
RUN useradd --uid 1000 --home-dir /cache gputrack && install -d -m 1777 /cache /data
ENV HOME=/cache
WORKDIR /data
ENTRYPOINT ["gputrack"]
CMD ["--help"]

# CuPy's wheels bring the CUDA libraries, and the container runtime brings the host's driver.
FROM base AS cuda
ARG CUDA=12
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=target=/source HOME=/root pip install "/source[plot,cluster,cuda${CUDA}]"
USER gputrack

FROM base AS cpu
RUN --mount=target=/source HOME=/root pip install "/source[plot,cluster]"
USER gputrack
