FROM python:3.12
WORKDIR /usr/local/src/components
COPY runtime-requirements.txt .
COPY . .
ENTRYPOINT ["python3", "component_metadata/entrypoint.py"]
