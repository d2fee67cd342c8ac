from fetchfe._plan.migrations import in_hours as in_hours
