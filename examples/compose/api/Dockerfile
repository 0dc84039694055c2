ARG PYTHON_IMAGE
FROM $PYTHON_IMAGE
WORKDIR /app
COPY api.py .
USER 1000
HEALTHCHECK --interval=200ms --retries=300 CMD ["python3", "-S", "-c", "import socket; socket.create_connection(('127.0.0.1', 8080))"]
ENTRYPOINT ["python3", "api.py"]
