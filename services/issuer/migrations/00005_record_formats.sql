-- +goose Up
-- No table changes, but issuer_changes may be compressed and a ticket's record may hold attempts. A release that
-- knows neither must refuse the ledger: it would bring back spent uses, and spend again on a repeated attempt.
SELECT 1;
