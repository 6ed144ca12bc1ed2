# Serves one model from the slim install. docs/deployment.md has the commands.
FROM python:3.15-slim

COPY slim /source/slim
COPY textcnn_keras /source/textcnn_keras
RUN pip install --no-cache-dir "/source/slim[serve]"
RUN useradd --create-home --uid 1000 textcnn
USER 1000

ARG MODEL=saved_models/model
COPY --chown=1000 $MODEL /models/model
# Compiles the kernels into the user's cache, so that the server starts warm.
RUN textcnn explain /models/model "warm up"

EXPOSE 8501
CMD ["textcnn", "serve", "/models/model", "--host=0.0.0.0", "--port=8501"]
