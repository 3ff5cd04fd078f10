# The operator, and the agent that it puts into pods. scripts/build-images.sh fills root/.
FROM scratch
COPY root/ /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/muster"]
