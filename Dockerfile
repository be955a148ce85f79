FROM node:26-bookworm-slim AS build
WORKDIR /opt/gatebook
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/build.js \
  && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
  && chmod -R a+rX package.json migrations

# It holds no PostgreSQL, so it needs GATEBOOK_DATABASE_URL.
FROM node:26-bookworm-slim
COPY --from=build /opt/gatebook/package.json /opt/gatebook/package.json
COPY --from=build /opt/gatebook/node_modules /opt/gatebook/node_modules
COPY --from=build /opt/gatebook/migrations /opt/gatebook/migrations
COPY --from=build /opt/gatebook/dist /opt/gatebook/dist
RUN ln -s /opt/gatebook/dist/bin/cli/gatebook.cjs /usr/local/bin/gatebook \
  && install -d -o 1000 -g 1000 -m 700 /var/lib/gatebook

ENV NODE_ENV=production GATEBOOK_HOST=0.0.0.0 GATEBOOK_PORT=7470 GATEBOOK_DATA_DIR=/var/lib/gatebook
# A gatebook.yaml mounted here is found without a setting.
WORKDIR /etc/gatebook
# The base image's "node", by number so that an orchestrator can tell that it is not root.
USER 1000:1000
# The signing key is here.
VOLUME /var/lib/gatebook
EXPOSE 7470
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.GATEBOOK_PORT}/health/ready`).then((reply) => process.exit(reply.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["gatebook"]
CMD ["serve"]
