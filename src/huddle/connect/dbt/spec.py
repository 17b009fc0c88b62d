"""The parts of dbt's YAML that are read, in its older form and its newer one."""

from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

Text = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, int | float) else v)]
Lower = Annotated[str, BeforeValidator(lambda v: v.lower() if isinstance(v, str) else v)]
Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class NotTaken(Exception):
    """Something cannot be imported exactly. The message is the reason."""


class Entry(BaseModel):
    """Anything with a name. A bare name may stand for it."""

    model_config = ConfigDict(extra="allow")
    name: Text = ""
    description: Text = ""
    config: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _flattened(cls, given: Any) -> Any:
        """Lift the settings that one form nests and another does not."""
        if not isinstance(given, dict):
            return {"name": given} if isinstance(given, str) else given
        for nest in ("type_params", "agg_params", "defaults", "derived_semantics", "arguments"):
            if isinstance(given.get(nest), dict):
                given = {key: value for key, value in given.items() if key != nest} | given[nest]
        return {str(key): value for key, value in given.items() if value is not None}

    @property
    def is_enabled(self) -> bool:
        return self.config.get("enabled") is not False

    def has(self, setting: str) -> Any:
        """A setting that has no field here."""
        return (self.model_extra or {}).get(setting)


class Element(Entry):
    """An entity or a dimension."""

    type: Lower = ""
    expr: Text = ""
    time_granularity: Lower = Field("", validation_alias=AliasChoices("time_granularity", "granularity"))
    is_partition: bool = False


class Metric(Entry):
    """A metric, a measure, or either as the input of another: the newer form makes them one."""

    type: Lower = ""
    expr: Text = ""
    filter: Texts = []
    alias: str = ""
    offset_window: str = ""
    agg: Lower = ""
    agg_time_dimension: str = ""
    percentile: float | None = None
    percentile_type: Lower = ""
    use_discrete_percentile: bool = False
    create_metric: bool = False
    fill_nulls_with: int | None = None
    measure: "Metric | None" = None
    numerator: "Metric | None" = None
    denominator: "Metric | None" = None
    metrics: list["Metric"] = Field([], validation_alias=AliasChoices("metrics", "input_metrics"))


class Rule(Entry):
    """A constraint, or the arguments of a test."""

    type: str = ""
    columns: Texts = Field(
        [], validation_alias=AliasChoices("columns", "column_name", "combination_of_columns")
    )
    to: str = ""
    to_columns: Texts = Field([], validation_alias=AliasChoices("to_columns", "field"))


def _as_rule(test: Any) -> Any:
    if isinstance(test, dict) and len(test) == 1:
        ((kind, given),) = test.items()
    else:
        kind, given = (test.get("test_name", ""), test) if isinstance(test, dict) else (test, {})
    is_read = str(kind).endswith(("unique", "relationships", "unique_combination_of_columns"))
    return {**(given if is_read and isinstance(given, dict) else {}), "type": kind}


class Tested(Entry):
    constraints: list[Rule] = []
    tests: list[Annotated[Rule, BeforeValidator(_as_rule)]] = Field(
        [], validation_alias=AliasChoices("data_tests", "tests")
    )


class Column(Tested):
    entity: Annotated[Element, BeforeValidator(lambda v: {"type": v} if isinstance(v, str) else v)] | None = (
        None
    )
    dimension: (
        Annotated[Element, BeforeValidator(lambda v: {"type": v} if isinstance(v, str) else v)] | None
    ) = None
    granularity: Lower = ""


class Model(Tested):
    """A model, a seed, a source's table or a semantic model."""

    columns: list[Column] = []
    model: str = ""
    node_relation: dict[str, str] = {}
    semantic_model: bool | dict[str, Any] = False
    primary_entity: str = ""
    agg_time_dimension: str = ""
    entities: list[Element] = []
    dimensions: list[Element] = []
    measures: list[Metric] = []
    metrics: list[Metric] = []


class Source(Entry):
    tables: list[Model] = []


class Document(Entry):
    models: list[Model] = []
    seeds: list[Model] = []
    snapshots: list[Model] = []
    sources: list[Source] = []
    semantic_models: list[Model] = []
    metrics: list[Metric] = []
    saved_queries: list[Entry] = []
    semantic_model: Model | None = None
    metric: Metric | None = None
    saved_query: Entry | None = None
