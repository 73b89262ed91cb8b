purposes:
  team_meeting: {description: Book a meeting of the user's own team}

resources:
  calendar: id

actions:
  calendar.book: {}

agents:
  scheduler:
    may_call: [calendar.book]

tools:
  book_meeting:
    description: Put a meeting in a calendar and invite its guests.
    action: calendar.book
    resources: ["calendar:{calendar}"]
    params:
      type: object
      required: [calendar, title, start, minutes, guests]
      properties:
        calendar: {type: string}
        title: {type: string}
        start: {type: string, description: An RFC 3339 time}
        minutes: {type: integer, minimum: 5}
        guests: {type: array, items: {type: string}}
