# The image of `shiftyard watch`, which the TemplateWatcher component runs.
ARG NODE_IMAGE=docker.io/library/node:22-bookworm-slim
ARG PULUMI_IMAGE=docker.io/pulumi/pulumi-nodejs:3.277.0

FROM ${PULUMI_IMAGE} AS pulumi

FROM ${NODE_IMAGE}

RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates tini \
  && rm -rf /var/lib/apt/lists/*

# The CLI, its Node.js host and the host of dynamic providers. The watcher needs no other plugin.
COPY --from=pulumi /pulumi/bin/pulumi /pulumi/bin/*-nodejs* /usr/local/bin/

WORKDIR /opt/shiftyard
COPY package.json package-lock.json ./
# Pulumi's SDK comes with the providers' SDKs. It has TypeScript as an optional peer, which nothing here needs.
RUN npm ci --ignore-scripts --omit=dev --omit=optional --cache=/tmp/npm && rm -rf /tmp/*
# Files are copied by name, because a checkout also holds keys, kubeconfigs and stack files.
COPY Pulumi.yaml index.ts runtime.cjs ./
COPY automation automation/
COPY bin bin/
COPY components components/
COPY history history/
# Loading a file stores it without its types. A read-only pod cannot do that, and would strip them in every run.
RUN NODE_DISABLE_COMPILE_CACHE=1 node --require ./runtime.cjs --eval \
  'for (const file of fs.globSync("{automation,components/template-propagation}/**/*.ts")) require(`./${file}`); require("./index.ts")' \
  && rm -rf /tmp/*
# COPY keeps the modes of a checkout, which may be for its owner alone.
RUN find . -path ./node_modules -prune -o -exec chmod a+rX {} + \
  && mkdir stacks \
  && ln -s /opt/shiftyard/bin/shiftyard.cjs /usr/local/bin/shiftyard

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
