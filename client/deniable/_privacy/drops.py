"""Why an event or a report was not sent as it was. The names are stored, and shown by `status`."""

from enum import StrEnum


class Drop(StrEnum):
    UNKNOWN_METRIC = "unknown_metric"
    UNKNOWN_SEGMENT = "unknown_segment"
    AWAITING_CONSENT = "awaiting_consent"
    WRONG_VALUE = "wrong_value"
    RETIRED = "retired"
    EXPIRED = "expired"
    NOT_SAMPLED = "not_sampled"
    DAILY_LIMIT = "daily_limit"
    PERIOD_LIMIT = "period_limit"
    DAILY_BUDGET = "daily_budget"
    YEARLY_BUDGET = "yearly_budget"
    LIFETIME_BUDGET = "lifetime_budget"
    DAMAGED_STATE = "damaged_state"
    UNUSABLE_STATE = "unusable_state"
    CUT_SHORT = "cut_short"
    QUEUE_FULL = "queue_full"
    TOO_OLD = "too_old"
    REFUSED = "refused"


EXPLANATIONS: dict[str, str] = {
    Drop.UNKNOWN_METRIC: "the manifest has no such metric",
    Drop.UNKNOWN_SEGMENT: "no metric declares that segment, so reports go without it",
    Drop.AWAITING_CONSENT: "the metric asks for more than was agreed, and waits for a new yes",
    Drop.WRONG_VALUE: "the value was of the wrong kind, so it counted as no event, or as (other)",
    Drop.RETIRED: "the metric is retired",
    Drop.EXPIRED: "the metric has expired",
    Drop.NOT_SAMPLED: "one_in did not choose the event, or its period",
    Drop.DAILY_LIMIT: "the metric had all its reports for the day",
    Drop.PERIOD_LIMIT: "the metric had its one report for the period",
    Drop.DAILY_BUDGET: "the app's budget for the day was spent",
    Drop.YEARLY_BUDGET: "the metric's epsilon_per_year had not yet renewed a report",
    Drop.LIFETIME_BUDGET: "the metric's lifetime budget was spent",
    Drop.DAMAGED_STATE: "the state was damaged that day, so its budget counted as spent",
    Drop.UNUSABLE_STATE: "the state could not be written",
    Drop.CUT_SHORT: "its process ended before it could be stored",
    Drop.QUEUE_FULL: "the queue was full",
    Drop.TOO_OLD: "its day was too far from today for the aggregator to accept",
    Drop.REFUSED: "the aggregator refused it",
}
