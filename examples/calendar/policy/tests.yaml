test_defaults:
  user: {id: mei, role: manager, time_zone: Asia/Singapore}
  ticket:
    agent: scheduler
    purposes: [team_meeting]
    uses: 1
    grants:
      - {actions: [calendar.book], resources: ["calendar:platform-team"]}

tests:
  - name: a manager books the team's weekly meeting, once, with its title prefixed and its length capped
    calls:
      - tool: book_meeting
        params: &weekly
          calendar: platform-team
          title: Weekly
          start: 2030-01-09T10:00:00+08:00
          minutes: 90
          guests: [raj@acme.example]
        expect: ok
        runs_with: {<<: *weekly, title: "Team: Weekly", minutes: 60}
      - {tool: book_meeting, params: *weekly, expect: exhausted}

  - name: a weekend is refused, and the hint leads to a call that is allowed
    calls:
      - tool: book_meeting
        params: {<<: *weekly, start: "2030-01-11T18:00:00Z"}  # Friday in UTC, Saturday in Singapore.
        expect: policy_denied
        hint: Choose a start from Monday to Friday in the user's time zone, as an RFC 3339 time.
      - tool: book_meeting
        params: {<<: *weekly, start: "2030-01-13T23:30:00Z"}  # Sunday in UTC, Monday in Singapore.
        expect: ok

  - name: an outside guest is refused
    calls:
      - tool: book_meeting
        params: {<<: *weekly, guests: [raj@acme.example, sam@acme.example.partner.test]}
        expect: policy_denied
        hint: Invite only plain addresses at acme.example.
      - {tool: book_meeting, params: *weekly, expect: ok}

  - name: only a manager books
    user: {id: raj, role: engineer, time_zone: Asia/Singapore}
    calls:
      - {tool: book_meeting, params: *weekly, expect: policy_denied, hint: Only a manager can book a team meeting.}

  - name: another team's calendar is out of reach
    calls:
      - {tool: book_meeting, params: {<<: *weekly, calendar: sales-team}, expect: resource_denied}
