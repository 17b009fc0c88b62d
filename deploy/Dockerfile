# Huddle on Aegra. Build it from a checkout or a `huddle init` folder: docker build -f deploy/Dockerfile .
FROM python:3.12-slim

# git, for a requirements.txt that names Huddle by its git URL.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home huddle

WORKDIR /app
COPY --chown=huddle . .
# The extra goes on the line that says where Huddle is. An index could give its bare name to a stranger.
RUN if [ -f requirements.txt ]; then \
        sed 's/^huddle-agents *@/huddle-agents[aegra] @/' requirements.txt; \
    else \
        echo '.[aegra]'; \
    fi >/tmp/requirements.txt \
    && pip install --no-cache-dir -r /tmp/requirements.txt \
    && python -c "import aegra_api, huddle"

USER huddle
ENV AEGRA_CONFIG=langgraph.json
EXPOSE 8000
# What `aegra serve` runs. Started directly, it gets the stop signal and can finish its runs.
CMD ["uvicorn", "aegra_api.main:app", "--host", "0.0.0.0", "--port", "8000"]
