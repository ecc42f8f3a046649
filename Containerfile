# The image of `shiftyard watch`, which the TemplateWatcher component runs. See docs/watcher.md.
ARG NODE_IMAGE=node:22-bookworm-slim
ARG PULUMI_IMAGE=pulumi/pulumi-nodejs:3.277.0

FROM ${PULUMI_IMAGE} AS pulumi

FROM ${NODE_IMAGE}

RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates tini \
  && rm -rf /var/lib/apt/lists/*

# The CLI, its Node.js host and the host of dynamic providers. The watcher needs no other plugin.
COPY --from=pulumi /pulumi/bin/pulumi /pulumi/bin/*-nodejs* /usr/local/bin/

WORKDIR /opt/shiftyard
COPY package.json package-lock.json ./
# The SDK is a peer of the package, and so a development dependency here.
RUN npm ci --ignore-scripts --include=dev && npm cache clean --force
# Files are copied by name, because a checkout also holds keys, kubeconfigs and stack files.
COPY Pulumi.yaml index.ts runtime.cjs ./
COPY automation automation/
COPY bin bin/
COPY components components/
COPY history history/
RUN mkdir -p stacks && ln -s /opt/shiftyard/bin/shiftyard.cjs /usr/local/bin/shiftyard

# OpenShift runs a pod as any user, with a read-only root. Pulumi wants a home and a name for its lock.
ENV HOME=/tmp \
  USER=shiftyard \
  PULUMI_HOME=/tmp/pulumi \
  PULUMI_SKIP_UPDATE_CHECK=true \
  PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true \
  PULUMI_DIY_BACKEND_GZIP=true
USER 1001

ENTRYPOINT ["tini", "--"]
CMD ["shiftyard", "--help"]
