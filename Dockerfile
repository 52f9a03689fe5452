# The controller's image: docker build -t fairlead:0.1.0 .

FROM node:24-bookworm-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN node scripts/build.mjs --no-types

# Debian has none of these programs.
FROM mambaorg/micromamba:2 AS tools
ARG HELM_VERSION=4.2.0
ARG KUSTOMIZE_VERSION=5.8.1
ARG SOPS_VERSION=3.13.1
ARG HELMFILE_VERSION=1.5.2
RUN micromamba create --yes --prefix /tmp/tools --override-channels --channel conda-forge \
    "kubernetes-helm=${HELM_VERSION}" "kustomize=${KUSTOMIZE_VERSION}" "go-sops=${SOPS_VERSION}" "helmfile=${HELMFILE_VERSION}"

FROM node:24-bookworm-slim
# The render server confines its programs with perl-base and util-linux.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git git-lfs gnupg jsonnet openssh-client perl-base tini util-linux \
    && rm -rf /var/lib/apt/lists/*
COPY --from=tools --chown=0:0 /tmp/tools/bin/helm /tmp/tools/bin/helmfile /tmp/tools/bin/kustomize /tmp/tools/bin/sops /usr/local/bin/
# With plugins' sidecars the pod runs as their user, and ssh runs only as one that /etc/passwd knows.
RUN useradd --uid 999 --gid node --home-dir /home/node --no-create-home argocd
COPY package.json LICENSE /opt/fairlead/
COPY --from=build /build/dist /opt/fairlead/dist
RUN ln -s /opt/fairlead/dist/cli.js /usr/local/bin/fairlead

# The user node, by number, so that Kubernetes can tell that it is not root.
USER 1000:1000
ENV HOME=/home/node
WORKDIR /home/node
EXPOSE 8080
# tini reaps what a git that was stopped leaves behind.
ENTRYPOINT ["tini", "--", "fairlead"]
CMD ["controller", "--listen=:8080"]
