# spikefit for the NVIDIA container runtime, which brings the driver. The package brings the rest of CUDA.
FROM mambaorg/micromamba:2.3.2 AS build
# 12 runs on every driver from 525 on; 13 needs 580.
ARG SPIKEFIT_CUDA=12
COPY --from=rust:1.100 /usr/local/rustup /usr/local/rustup
COPY --from=rust:1.100 /usr/local/cargo/bin /usr/local/bin
ENV RUSTUP_HOME=/usr/local/rustup
COPY --chown=$MAMBA_USER:$MAMBA_USER . /tmp/source
RUN /tmp/source/scripts/package --tree /tmp/spikefit

FROM ubuntu:24.04
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home spikefit
COPY --from=build --chown=0:0 /tmp/spikefit /opt/spikefit
ENV PATH=/opt/spikefit/bin:$PATH \
    SPIKEFIT_HOME=/data/spikefit \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8750
ENTRYPOINT ["spikefit"]
CMD ["serve", "--host", "0.0.0.0"]
