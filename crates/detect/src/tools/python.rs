//! Python's version managers, environments and stores.

use super::{NONE, Tool};

const PYTHON: &str = "pyproject.toml requirements*.txt setup.py Pipfile *.py";

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "python",
        files: PYTHON,
        outside: "$PYTHONUSERBASE/lib|~/.local/lib",
        variables: "VIRTUAL_ENV PYTHONPATH PYTHONHOME PYTHONNOUSERSITE PYTHONSAFEPATH PYTHONUTF8 \
            PYTHONHASHSEED PYTHONWARNINGS PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED",
        ..NONE
    },
    Tool {
        name: "pip",
        files: PYTHON,
        outside: "@find-links",
        cache: "$PIP_CACHE_DIR|@cache-dir|%cache/pip",
        settings: "$PIP_CONFIG_FILE %config/pip/pip.conf ~/.pip/pip.conf",
        variables: "PIP_FIND_LINKS PIP_NO_INDEX",
        stores: "cache/pip pip/http pip/http-v2 pip/wheels",
        ..NONE
    },
    Tool {
        name: "pyenv",
        files: ".python-version",
        home: "$PYENV_ROOT|~/.pyenv",
        outside: ".",
        above: ".python-version",
        installations: "./versions",
        variables: "PYENV_VERSION",
        stores: "pyenv/versions pyenv/plugins pyenv/shims pyenv/test pyenv/pyenv.d pyenv/man \
            pyenv/.github",
        ..NONE
    },
    Tool {
        name: "uv",
        files: PYTHON,
        outside: "$UV_PYTHON_INSTALL_DIR|%data/uv/python",
        cache: "$UV_CACHE_DIR|@cache-dir|%cache/uv $UV_PROJECT_ENVIRONMENT",
        settings: "$UV_CONFIG_FILE|%config/uv/uv.toml %config/uv/.python-version",
        above: ".python-version uv.toml",
        installations: "$UV_PROJECT_ENVIRONMENT",
        variables: "UV_PYTHON UV_OFFLINE UV_FROZEN UV_NO_SYNC UV_LINK_MODE UV_FIND_LINKS",
        stores: "cache/uv uv/python",
        ..NONE
    },
    Tool {
        name: "uvx",
        words: "uvx",
        home: "$UV_TOOL_DIR|%data/uv/tools",
        cache: ".",
        installations: ".",
        stores: "uv/tools",
        ..NONE
    },
    Tool {
        name: "pipx",
        words: "pipx",
        outside: "$PIPX_HOME/venvs|%data/pipx/venvs $PIPX_HOME/shared|%data/pipx/shared \
            ~/.local/pipx/venvs ~/.local/pipx/shared",
        installations: "$PIPX_HOME/venvs|%data/pipx/venvs ~/.local/pipx/venvs",
        stores: "pipx/venvs",
        ..NONE
    },
    Tool {
        name: "poetry",
        files: "poetry.lock poetry.toml",
        words: "poetry",
        home: "$POETRY_CACHE_DIR|@cache-dir|%cache/pypoetry",
        outside: "$POETRY_DATA_DIR|$POETRY_HOME|%data/pypoetry",
        cache: ". $POETRY_VIRTUALENVS_PATH|@path",
        settings: "$POETRY_CONFIG_DIR/config.toml|%config/pypoetry/config.toml",
        installations: "$POETRY_VIRTUALENVS_PATH|@path|./virtualenvs",
        variables: "POETRY_VIRTUALENVS_IN_PROJECT POETRY_VIRTUALENVS_CREATE",
        stores: "pypoetry/virtualenvs pypoetry/artifacts pypoetry/cache pypoetry/python",
        ..NONE
    },
    Tool {
        name: "pipenv",
        files: "Pipfile",
        home: "$WORKON_HOME|%data/virtualenvs",
        cache: ". $PIPENV_CACHE_DIR|%cache/pipenv",
        installations: ".",
        variables: "PIPENV_VENV_IN_PROJECT PIPENV_CUSTOM_VENV_NAME",
        stores: "share/virtualenvs cache/pipenv",
        ..NONE
    },
    Tool {
        name: "pdm",
        files: "pdm.lock pdm.toml .pdm-python",
        outside: "%data/pdm/python",
        cache: "$PDM_CACHE_DIR|@cache_dir|%cache/pdm @location|%data/pdm/venvs",
        settings: "$PDM_CONFIG_FILE|%config/pdm/config.toml",
        installations: "@location|%data/pdm/venvs",
        variables: "PDM_VENV_IN_PROJECT PDM_PYTHON PDM_CHECK_UPDATE",
        stores: "cache/pdm pdm/venvs pdm/python",
        ..NONE
    },
    Tool {
        name: "hatch",
        files: "hatch.toml",
        words: "hatch",
        home: "$HATCH_DATA_DIR|@data|%data/hatch",
        cache: ". $HATCH_CACHE_DIR|%cache/hatch",
        settings: "$HATCH_CONFIG|%config/hatch/config.toml",
        installations: "./env/virtual",
        variables: "HATCH_ENV HATCH_PYTHON",
        stores: "hatch/env hatch/pythons",
        ..NONE
    },
    Tool {
        name: "conda",
        files: "environment.yml environment.yaml",
        programs: "conda mamba",
        outside: "$CONDA_ENVS_PATH ~/.conda/envs",
        cache: "$CONDA_PKGS_DIRS|~/.conda/pkgs",
        settings: "$CONDARC ~/.condarc ~/.conda/environments.txt",
        variables: "CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_EXE",
        stores: "conda/envs conda/pkgs",
        ..NONE
    },
    Tool {
        name: "micromamba",
        programs: "micromamba",
        home: "$MAMBA_ROOT_PREFIX|%data/mamba",
        outside: ". ~/micromamba",
        settings: "~/.mambarc",
        variables: "MAMBA_EXE",
        stores: "mamba/envs mamba/pkgs micromamba/envs micromamba/pkgs",
        ..NONE
    },
    Tool {
        name: "pixi",
        files: "pixi.toml pixi.lock",
        home: "$PIXI_HOME|~/.pixi",
        outside: "./bin ./envs",
        cache: "$PIXI_CACHE_DIR|$RATTLER_CACHE_DIR|%cache/rattler/cache %cache/pixi",
        settings: "./config.toml %config/pixi/config.toml",
        stores: "pixi/envs rattler/cache cache/pixi",
        ..NONE
    },
];
