variables:
  # The day where the user is, whatever offset the agent wrote. Sunday is 0.
  weekday: timestamp(params.start).getDayOfWeek(user.time_zone)

rules:
  - id: managers-book
    effect: allow
    actions: [calendar.book]
    purposes: [team_meeting]
    when:
      - user.role == "manager"
    constrain:
      title: {prefix: "Team: "}
      minutes: {max: 60, over: clamp}
    hint: Only a manager can book a team meeting.

  # Each refusal is a rule of its own, so that its hint tells the agent the one thing to change.
  - id: no-weekends
    effect: deny
    actions: [calendar.book]
    when:
      - variables.weekday in [0, 6]
    hint: Choose a start from Monday to Friday in the user's time zone, as an RFC 3339 time.

  - id: no-outside-guests
    effect: deny
    actions: [calendar.book]
    when:
      - params.guests.exists(g, email(g).domain != "acme.example")
    hint: Invite only plain addresses at acme.example.
