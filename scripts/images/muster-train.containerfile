# The default image of `runtime` jobs. scripts/build-images.sh fills root/.
FROM scratch
COPY root/ /
ENV PATH=/usr/local/bin
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT ["/usr/local/bin/muster-train"]
